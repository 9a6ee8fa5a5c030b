#include "train/internal/run/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "train/internal/run/layout.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/options/heads.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/stage_times.h"
#include "train/src/statistics/caveats.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

int count_test_exams(const fs::path& run) {
  if (!fs::exists(run / "splits.csv")) return 0;
  return static_cast<int>(std::ranges::count(read_exam_list(run / "splits.csv"), Split::test, &Exam::split));
}

void complete_caveats(const fs::path& run, const FitOptions& options, bool all_folds, const std::vector<Exam>& exams,
                      ExamNotes& notes, std::vector<std::string>& caveats) {
  if (caveats.empty() && std::ranges::all_of(notes, [](const auto& note) { return note.second.caveats.empty(); })) {
    for (const Exam& exam : exams) notes[exam.id].caveats = validation_caveats(options, all_folds);
    caveats = explain_notes(exams, notes);
  }
  if (!caveats.empty() && count_test_exams(run) > 0) {
    caveats.emplace_back(
        "The data has a test split. For the fair figure, run this once: mri-train evaluate RUN DATA --split test");
  }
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
    complete_caveats(*run, options, rows_by_fold(predictions).size() > 1, predictions.exams, predictions.notes,
                     predictions.caveats);
  return predictions;
}

void check_not_of_a_run(const fs::path& file, std::string_view option) {
  if (const std::optional<fs::path> run = run_that_writes(file)) {
    throw Error(fmt::format("{} is where the run {} keeps a file of its own. Choose another {}.", file.string(),
                            run->string(), option));
  }
}

void check_may_write_predictions(const fs::path& file) {
  check_not_of_a_run(file, "--out");
  check_predictions_target(file);
}

}  // namespace mri
