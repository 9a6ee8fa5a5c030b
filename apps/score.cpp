#include "mri/train/score.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <ostream>
#include <ranges>

#include "apps/command.h"
#include "mri/train/config.h"
#include "mri/train/format.h"
#include "mri/train/target_kinds.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct ScoreArguments {
  fs::path file;
  fs::path truth;
  fs::path against;
  fs::path out;
  std::optional<double> surface_tolerance;
  fs::path validation;
  ThresholdOptions thresholds;
  std::vector<std::string> by, ordinal, classes, regions, unknown;
  bool json = false;
};

void name_unmatched(const std::vector<std::string>& ids, const fs::path& file, Log& log) {
  constexpr size_t most_shown = 50;
  if (ids.empty()) return;
  log.warn(fmt::format("Left out, since only {} has them ({}): {}{}", file.string(), ids.size(),
                       fmt::join(ids | std::views::take(most_shown) | std::views::transform(shown), ", "),
                       ids.size() > most_shown ? ", and more, which --json lists" : ""));
}

Segmentations read_masks(const fs::path& path, const ScoreArguments& arguments, const std::vector<std::string>& by,
                         Log& log) {
  const bool is_folder = fs::is_directory(path);
  if (is_folder && !arguments.truth.empty()) {
    if (!by.empty()) throw Error("--by needs a table. Write one with --out, add the columns, and score that.");
    return measure_folders(path, arguments.truth, arguments.surface_tolerance.value_or(default_surface_tolerance), log,
                           arguments.classes, arguments.regions, arguments.unknown);
  }
  if (is_folder && !fs::exists(path / "masks.csv"))
    throw Error(fmt::format("{} has no masks.csv. To measure its masks, give the folder of the true ones after it.",
                            path.string()));
  return read_segmentations(is_folder ? path / "masks.csv" : path, by);
}

int score_masks(ScoreArguments arguments, Log& log, std::ostream& out) {
  if (!arguments.thresholds.empty() || !arguments.validation.empty() || !arguments.ordinal.empty())
    throw Error(
        "--threshold, --sensitivity, --specificity, --validation and --ordinal are for labels, and not for masks.");
  if (arguments.truth.empty() && fs::is_directory(arguments.file) && fs::is_directory(arguments.against) &&
      !fs::exists(arguments.against / "masks.csv")) {
    arguments.truth = std::exchange(arguments.against, {});
    log.note(fmt::format("The masks in {} are taken as the truth.", arguments.truth.string()));
  }
  if (arguments.truth.empty() && arguments.surface_tolerance)
    log.warn("--surface-tolerance has no effect on figures that a table holds already.");
  if (!arguments.truth.empty() && !fs::is_directory(arguments.file))
    throw Error(fmt::format("{} is not a folder of masks.", arguments.file.string()));
  if (fs::exists(arguments.out)) throw Error(fmt::format("{} exists. Choose another --out.", arguments.out.string()));
  const Segmentations ours = read_masks(arguments.file, arguments, arguments.by, log);
  if (!arguments.out.empty()) write_segmentations(arguments.out, ours);
  if (arguments.against.empty()) {
    out << format_scores(ours, nullptr, arguments.json, log);
    return 0;
  }
  const MaskComparison comparison = compare(ours, read_masks(arguments.against, arguments, {}, log));
  name_unmatched(comparison.only_ours, arguments.file, log);
  name_unmatched(comparison.only_other, arguments.against, log);
  for (size_t number = 0; number < ours.classes.size(); ++number) {
    if (comparison.classes[number].empty())
      log.warn(fmt::format("Class {} is not compared, since {} lacks it.", shown(ours.classes[number]),
                           arguments.against.string()));
  }
  out << format_scores(comparison.shared, &comparison, arguments.json, log);
  return 0;
}

int run_score(const ScoreArguments& arguments, Log& log, std::ostream& out) {
  if (!(arguments.classes.empty() && arguments.regions.empty() && arguments.unknown.empty()) && arguments.truth.empty())
    throw Error("--classes, --regions and --unknown are for two folders of masks, as in `score PREDICTED TRUE`.");
  if (!arguments.truth.empty() || fs::is_directory(arguments.file)) return score_masks(arguments, log, out);
  Predictions predictions;
  // In this order, since these tables can be the long ones.
  try {
    predictions = read_results(arguments.file, arguments.by);
  } catch (const Error&) {
    if (is_table_of_masks(arguments.file)) return score_masks(arguments, log, out);
    throw;
  }
  if (!arguments.out.empty() || arguments.surface_tolerance)
    throw Error("--out and --surface-tolerance are for masks, and not for labels.");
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
    out << format_scores(predictions, nullptr, arguments.json, log);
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
  out << format_scores(comparison.shared, &comparison, arguments.json, log);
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
      list_option("classes", arguments->classes, "A,B",
                  "For folders: the values or names of the classes, as for fit; default: those that the masks have"),
      list_option("regions", arguments->regions, "NAME=A|B,...", "For folders: unions of classes, which may overlap"),
      list_option("unknown", arguments->unknown, "A,B", "For folders: the values of voxels that were not annotated"),
      real_option("surface-tolerance", arguments->surface_tolerance, {0, 1000},
                  "For folders: of surface Dice, in mm; default: 1"),
      path_option("out", arguments->out, "FILE.csv", "For masks: also write each exam's figures"),
      flag_option("json", arguments->json, "Print JSON"),
  };
  return Command{
      .name = "score",
      .help = "Work out the figures of a table of predictions or a folder of masks, from any tool",
      .arguments = {{"FILE", &arguments->file,
                     "A table with id, <label>_true, and <label>_prob, _logit, _value or _risk; one with <class>_dice; "
                     "or a folder of masks"},
                    {"TRUTH", &arguments->truth, "The folder of the true masks, with the same names", false}},
      .groups = {{"Options", options}, {"Thresholds", describe(arguments->thresholds)}},
      .run = [arguments](Log& log, std::ostream& out) { return run_score(*arguments, log, out); }};
});

}  // namespace
}  // namespace mri
