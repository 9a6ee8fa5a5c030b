#include "mri/train/score.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>
#include <memory>
#include <ranges>

#include "apps/command.h"
#include "train/internal/options/options.h"
#include "train/internal/run/results.h"
#include "train/internal/statistics/format.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/internal/statistics/thresholds.h"
#include "train/internal/statistics/validation.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct ScoreArguments {
  fs::path file;
  fs::path against;
  fs::path validation;
  ThresholdOptions thresholds;
  std::vector<std::string> by, ordinal;
  bool json = false;
};

void name_unmatched(const std::vector<std::string>& ids, const fs::path& file, Log& log) {
  constexpr size_t most_shown = 50;
  if (ids.empty()) return;
  log.warn(fmt::format("Left out, since only {} has them ({}): {}{}", file.string(), ids.size(),
                       fmt::join(ids | std::views::take(most_shown) | std::views::transform(shown), ", "),
                       ids.size() > most_shown ? ", and more, which --json lists" : ""));
}

int run_score(const ScoreArguments& arguments, Log& log) {
  Predictions predictions = read_results(arguments.file, arguments.by);
  for (const std::string& name : arguments.ordinal) {
    const auto target =
        std::ranges::find(predictions.targets, name_key(name), [](const Target& one) { return name_key(one.name); });
    if (target == predictions.targets.end())
      throw Error(fmt::format("--ordinal names {}, and the table has no classes of that name.", shown(name)));
    target->ordered = true;
  }
  if (arguments.validation.empty()) {
    set_rules(predictions, arguments.thresholds);
  } else {
    take_thresholds(predictions, read_results(arguments.validation), arguments.thresholds,
                    arguments.validation.string());
  }
  if (arguments.against.empty()) {
    std::cout << format_scores(predictions, nullptr, arguments.json, log);
    return 0;
  }
  const Comparison comparison = compare(predictions, read_results(arguments.against));
  name_unmatched(comparison.only_ours, arguments.file, log);
  name_unmatched(comparison.only_other, arguments.against, log);
  for (const std::string& label : predictions.labels) {
    if (!find_name(comparison.shared.labels, label))
      log.warn(fmt::format("Label {} is left out, since {} lacks it.", shown(label), arguments.against.string()));
  }
  for (const std::string& name : outcome_names(predictions)) {
    if (!find_name(outcome_names(comparison.shared), name))
      log.warn(fmt::format("Outcome {} is left out, since {} lacks it.", shown(name), arguments.against.string()));
  }
  std::cout << format_scores(comparison.shared, &comparison, arguments.json, log);
  return 0;
}

const RegisterCommand score_registered([] {
  const auto arguments = std::make_shared<ScoreArguments>();
  const Options options = {
      path_option("against", arguments->against, "OTHER.csv",
                  "Test each headline figure against another table's, on the same exams"),
      list_option("by", arguments->by, "A,B", "Columns, such as site or fold, to break the results down by"),
      list_option("ordinal", arguments->ordinal, "A,B",
                  "Targets whose classes are grades, in the order of their columns"),
      path_option("validation", arguments->validation, "VALID.csv", "Choose the thresholds on that table"),
      flag_option("json", arguments->json, "Print JSON"),
  };
  return Command{.name = "score",
                 .help = "Work out the figures of a table of predictions, from any tool",
                 .arguments = {{"FILE", &arguments->file,
                                "A table with id, <label>_true, and <label>_prob, _logit, _value or _risk"}},
                 .groups = {{"Options", options}, {"Thresholds", describe(arguments->thresholds)}},
                 .run = [arguments](Log& log) { return run_score(*arguments, log); }};
});

}  // namespace
}  // namespace mri
