#include "mri/train/score.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>
#include <memory>
#include <ranges>

#include "apps/command.h"
#include "train/src/run/layout.h"
#include "train/src/statistics/format.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  fs::path file;
  fs::path against;
  fs::path validation;
  std::optional<double> threshold;
  std::vector<std::string> by;
  bool json = false;
};

void set_thresholds(Predictions& predictions, const Arguments& arguments) {
  if (arguments.threshold && !arguments.validation.empty()) throw Error("Give --threshold or --validation, not both.");
  if (arguments.threshold) predictions.thresholds.assign(predictions.labels.size(), arguments.threshold);
  if (arguments.validation.empty()) return;
  const Predictions validation = read_predictions(arguments.validation);
  const auto chosen = choose_thresholds(validation);
  for (const std::string& label : predictions.labels) {
    const std::optional<size_t> place = find_name(validation.labels, label);
    if (!place) throw Error(fmt::format("{} has no label {}.", arguments.validation.string(), shown(label)));
    predictions.thresholds.push_back(chosen[*place]);
  }
}

std::vector<std::string> caveats_for(const Predictions& predictions, const fs::path& file) {
  const std::optional<fs::path> run = file.filename() == "predictions.csv" ? run_around(file) : std::nullopt;
  if (const std::optional<FitResult> result = run ? read_record(*run)->result : std::nullopt) return result->caveats;
  if (!predictions.thresholds.empty()) return {};
  return {
      "Thresholds were chosen on these very exams, which flatters sensitivity and specificity. Pass --validation or "
      "--threshold."};
}

void name_unmatched(const std::vector<std::string>& ids, const fs::path& file, Log& log) {
  constexpr size_t most_shown = 50;
  if (ids.empty()) return;
  log.warn(fmt::format("Left out, since only {} has them ({}): {}{}", file.string(), ids.size(),
                       fmt::join(ids | std::views::take(most_shown) | std::views::transform(shown), ", "),
                       ids.size() > most_shown ? ", and more, which --json lists" : ""));
}

int run(const Arguments& arguments, Log& log) {
  Predictions predictions = read_predictions(arguments.file, arguments.by);
  set_thresholds(predictions, arguments);
  predictions.caveats = caveats_for(predictions, arguments.file);
  for (const std::string& caveat : predictions.caveats) log.warn(caveat);
  if (arguments.against.empty()) {
    std::cout << format_scores(predictions, nullptr, arguments.json);
    return 0;
  }
  const Comparison comparison = compare(predictions, read_predictions(arguments.against));
  name_unmatched(comparison.only_ours, arguments.file, log);
  name_unmatched(comparison.only_other, arguments.against, log);
  for (const std::string& label : predictions.labels) {
    if (!find_name(comparison.shared.labels, label))
      log.warn(fmt::format("Label {} is left out, since {} lacks it.", shown(label), arguments.against.string()));
  }
  std::cout << format_scores(comparison.shared, &comparison, arguments.json);
  return 0;
}

const RegisterCommand registered([] {
  const auto arguments = std::make_shared<Arguments>();
  const Options options = {
      path_option("against", arguments->against, "OTHER.csv",
                  "Test the AUC against another table's, on the same exams"),
      list_option("by", arguments->by, "A,B", "Columns, such as site or fold, to break the results down by"),
      path_option("validation", arguments->validation, "VALID.csv", "Choose the thresholds on that table"),
      real_option("threshold", arguments->threshold, {0, 1}, "Call an exam positive from this probability up"),
      flag_option("json", arguments->json, "Print JSON"),
  };
  return Command{
      .name = "score",
      .help = "Work out the figures of a table of predictions, from any tool",
      .arguments = {{"FILE", &arguments->file, "A table with id, <label>_true, and <label>_prob or <label>_logit"}},
      .groups = {{"Options", options}},
      .run = [arguments](Log& log) { return run(*arguments, log); }};
});

}  // namespace
}  // namespace mri
