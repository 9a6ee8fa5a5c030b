#include "train/src/run/run_tables.h"

#include <fmt/format.h>

#include "base/internal/files.h"
#include "mri/train/format.h"
#include "train/internal/run/results.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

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

RunTables score_run(const fs::path& run, const FitOptions& options, FitResult& result, bool with_groups) {
  const TableNames names = table_names(options);
  RunTables tables;
  result.caveats.clear();
  if (names.of_exams != nullptr)
    result.caveats = tables.exams.emplace(read_results(run / names.of_exams, options.data.by)).caveats;
  if (names.of_masks != nullptr) {
    Segmentations& own =
        tables.masks.emplace(read_segmentations(run / names.of_masks, with_groups ? options.data.by : Cells()));
    complete_caveats(run, options, true, own.exams, own.notes, own.caveats);
    for (const std::string& caveat : own.caveats) {
      if (std::ranges::count(result.caveats, caveat) == 0) result.caveats.push_back(caveat);
    }
  }
  result.scores.clear();
  for (const Targets* targets : targets_of(options))
    std::ranges::copy(targets->scores(tables), std::back_inserter(result.scores));
  if (result.scores.size() != result.labels.size())
    throw Error(fmt::format("{} has other labels than its run.", (run / "predictions.csv").string()));
  if (const std::string last = last_epochs_scores(run, options, result); !last.empty()) result.caveats.push_back(last);
  result.test_exams = count_test_exams(run);
  return tables;
}

}  // namespace mri
