#include "train/internal/run/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/internal/files.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/format.h"
#include "train/internal/statistics/predictions.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/stage_times.h"
#include "train/src/statistics/auc.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/figures.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

int count_test_exams(const fs::path& run) {
  if (!fs::exists(run / "splits.csv")) return 0;
  return static_cast<int>(std::ranges::count(read_exam_list(run / "splits.csv"), Split::test, &Exam::split));
}

// Whether or not the file is there yet.
std::optional<fs::path> run_that_writes(const fs::path& path) {
  static const std::set<fs::path> files = {"predictions.csv", masks_table,   covariates_table, "splits.csv",
                                           "skipped.csv",     "config.toml", "run.json",       "metrics.jsonl",
                                           "report.html",     "report.json", stage_times_file};
  static const std::set<fs::path> folders = {fs::path(pixels_table).parent_path(), "tables", "plots"};
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  fs::path folder = file.parent_path();
  if (folders.contains(folder.filename()) && !fs::exists(folder / "run.json")) {
    folder = folder.parent_path();
  } else if (files.contains(file.filename()) || file.extension() == ".safetensors") {
    for (const char* part : {"fold-", "network-"}) {
      if (!fs::exists(folder / "run.json") && folder.filename().string().starts_with(part))
        folder = folder.parent_path();
    }
  } else {
    return std::nullopt;
  }
  return fs::exists(folder / "run.json") ? std::optional(folder) : std::nullopt;
}

// Some runs' tables have no column for them.
template <class Results>
void complete_caveats(Results& results, const fs::path& run, const FitOptions& options, bool all_folds) {
  const auto has_caveats = [](const auto& note) { return !note.second.caveats.empty(); };
  if (results.caveats.empty() && std::ranges::none_of(results.notes, has_caveats)) {
    const std::vector<std::string> caveats = validation_caveats(options, all_folds);
    for (const Exam& exam : results.exams) results.notes[exam.id].caveats = caveats;
    results.caveats = explain_notes(results.exams, results.notes);
  }
  if (!results.caveats.empty() && count_test_exams(run) > 0) {
    results.caveats.emplace_back(
        "The data has a test split. For the fair figure, run this once: mri-train evaluate RUN DATA --split test");
  }
}

// Empty unless that epoch is a fair alternative to the kept one.
std::string last_epochs_scores(const fs::path& run, const FitOptions& options, const FitResult& result) {
  if (!result.chose_epoch || result.models.size() != 1 || result.models[0].kept_epoch == result.models[0].epochs_run ||
      options.learning.patience > 0 || options.learning.scheduler == Scheduler::plateau ||
      !fs::exists(run / "metrics.jsonl"))
    return "";
  const std::string file = read_file(run / "metrics.jsonl");
  const std::string_view lines = trimmed(file);
  const auto last =
      nlohmann::ordered_json::parse(lines.substr(lines.rfind('\n') + 1), nullptr, /*allow_exceptions=*/false);
  std::vector<std::optional<double>> scores;
  for (const std::string& label : result.labels) {
    const auto field =
        nlohmann::ordered_json::json_pointer() / ("valid_" + name_key(result.metrics.at(scores.size()))) / label;
    scores.push_back(last.contains(field) && last[field].is_number() ? std::optional(last[field].get<double>())
                                                                     : std::nullopt);
  }
  return fmt::format("The last epoch, which these exams did not choose, has {}.",
                     format_by_label(result.labels, scores, result.metrics));
}

}  // namespace

bool validation_chooses_epoch(const LearningOptions& learning) {
  return (learning.keep != Keep::last && learning.epochs > 1) || learning.patience > 0;
}

std::vector<std::string> validation_caveats(const FitOptions& options, bool all_folds) {
  std::vector<std::string> caveats;
  if (validation_chooses_epoch(options.learning)) {
    caveats.emplace_back(caveat::chose_epoch);
  } else if (options.learning.scheduler == Scheduler::plateau) {
    caveats.emplace_back(caveat::steered_rate);
  }
  if (!options.data.labels.empty() && !all_folds) caveats.emplace_back(caveat::fitted_calibration);
  return caveats;
}

Predictions read_results(const fs::path& file, const std::vector<std::string>& by) {
  Predictions predictions = read_predictions(file, by);
  const std::optional<fs::path> run = run_that_writes(file);
  if (!run || !fs::exists(*run / "config.toml")) return predictions;
  const FitOptions options = read_run_options(*run);
  predictions.from_validation = true;
  set_rules(predictions, options.thresholds);
  if (fs::canonical(file).filename() == "predictions.csv")
    complete_caveats(predictions, *run, options, rows_by_fold(predictions).size() > 1);
  return predictions;
}

void check_not_of_a_run(const fs::path& file, std::string_view option) {
  if (const std::optional<fs::path> run = run_that_writes(file)) {
    throw Error(fmt::format("{} is where the run {} keeps a file of its own. Choose another {}.", file.string(),
                            run->string(), option));
  }
}

void score_run(const fs::path& run, const FitOptions& options, FitResult& result) {
  result.scores.clear();
  result.caveats.clear();
  if (!options.data.segment) {
    const Predictions predictions = read_results(run / "predictions.csv");
    const ScoredTable table(predictions);
    for (size_t label = 0; label < predictions.labels.size(); ++label) {
      const Ranking ranking = table.ranking(label);
      result.scores.push_back(ranking.has_pairs() ? std::optional(Auc(ranking).value) : std::nullopt);
    }
    for (const OutcomeScore& one : score_outcomes(predictions))
      result.scores.push_back(one.figures.at(0).estimate.value);
    result.caveats = predictions.caveats;
  }
  if (options.data.has_masks()) {
    Segmentations masks = read_segmentations(run / table_of_masks(options));
    complete_caveats(masks, run, options, true);
    for (const ClassScore& one : score(masks)) result.scores.push_back(one.dice.value);
    for (const std::string& caveat : masks.caveats) {
      if (std::ranges::count(result.caveats, caveat) == 0) result.caveats.push_back(caveat);
    }
  }
  if (result.scores.size() != result.labels.size())
    throw Error(fmt::format("{} has other labels than its run.", (run / "predictions.csv").string()));
  if (const std::string last = last_epochs_scores(run, options, result); !last.empty()) result.caveats.push_back(last);
  result.test_exams = count_test_exams(run);
}

}  // namespace mri
