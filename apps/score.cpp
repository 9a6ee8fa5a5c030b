#include "mri/train/score.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/train/config.h"
#include "mri/train/format.h"
#include "mri/train/report.h"
#include "train/internal/run/layout.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct ScoreArguments {
  fs::path file;
  fs::path truth;
  std::vector<fs::path> against;
  fs::path out;
  std::optional<double> surface_tolerance;
  fs::path validation;
  ThresholdOptions thresholds;
  std::vector<std::string> by, ordinal, classes, regions, unknown;
  bool json = false;
};

// The folder of a run, or of `evaluate --out`, stands for its predictions.
fs::path table_in(const fs::path& path) {
  return fs::is_directory(path) && fs::exists(path / "predictions.csv") ? path / "predictions.csv" : path;
}

bool writes_table(const ScoreArguments& arguments) { return arguments.out.extension() == ".csv"; }

// A table from another program's memory lies in a scratch file, whose path would tell a reader nothing.
std::string name_of_table(const fs::path& path, const std::string& otherwise) {
  return path.parent_path().filename().string().starts_with("mri-train-table-") ? otherwise : path.string();
}

// `read` gives the other tables.
template <class Table>
int print_and_report(Table ours, const ScoreArguments& arguments, const auto& read, Log& log, std::ostream& out) {
  std::vector<NamedTable<Table>> models;
  models.push_back({name_of_table(arguments.file, "predictions"), std::move(ours)});
  for (const fs::path& path : arguments.against)
    models.push_back({name_of_table(path, fmt::format("against {}", models.size())), read(path)});
  const bool has_others = models.size() > 1;
  const NamedTable<Table> shared{models[0].name, has_others ? shared_by_all(models, log) : std::move(models[0].table)};
  const Rankings rankings = has_others ? rank_models(shared.table, models) : Rankings();
  const auto pair = models.size() == 2 ? std::optional(compare(models[0].table, models[1].table)) : std::nullopt;
  out << format_scores(shared.table, pair ? &*pair : nullptr, arguments.json, log, rankings);
  if (!arguments.out.empty() && !writes_table(arguments))
    log.note("Wrote " + write_report(arguments.out, shared, rankings).string());
  return 0;
}

Segmentations read_masks(const fs::path& path, const ScoreArguments& arguments, const std::vector<std::string>& by,
                         Log& log) {
  if (fs::is_directory(path) && !arguments.truth.empty()) {
    if (!by.empty()) throw Error("--by needs a table. Write one with --out, add the columns, and score that.");
    return measure_folders(path, arguments.truth, arguments.surface_tolerance.value_or(default_surface_tolerance), log,
                           arguments.classes, arguments.regions, arguments.unknown);
  }
  if (fs::is_directory(table_in(path)) && !fs::exists(path / "masks.csv"))
    throw Error(fmt::format("{} has no masks.csv. To measure its masks, give the folder of the true ones after it.",
                            path.string()));
  return read_segmentations(fs::exists(path / "masks.csv") ? path / "masks.csv" : table_in(path), by);
}

int score_masks(ScoreArguments arguments, Log& log, std::ostream& out) {
  if (!arguments.thresholds.empty() || !arguments.validation.empty() || !arguments.ordinal.empty())
    throw Error(
        "--threshold, --sensitivity, --specificity, --validation and --ordinal are for labels, and not for masks.");
  if (arguments.truth.empty() && fs::is_directory(table_in(arguments.file)) && arguments.against.size() == 1 &&
      fs::is_directory(table_in(arguments.against[0])) && !fs::exists(arguments.against[0] / "masks.csv")) {
    arguments.truth = std::exchange(arguments.against, {})[0];
    log.note(fmt::format("The masks in {} are taken as the truth.", arguments.truth.string()));
  }
  if (arguments.truth.empty() && arguments.surface_tolerance)
    log.warn("--surface-tolerance has no effect on figures that a table holds already.");
  if (!arguments.truth.empty() && !fs::is_directory(arguments.file))
    throw Error(fmt::format("{} is not a folder of masks.", arguments.file.string()));
  Segmentations ours = read_masks(arguments.file, arguments, arguments.by, log);
  if (writes_table(arguments)) write_segmentations(arguments.out, ours);
  return print_and_report(
      std::move(ours), arguments, [&](const fs::path& path) { return read_masks(path, arguments, {}, log); }, log, out);
}

int run_score(const ScoreArguments& arguments, Log& log, std::ostream& out) {
  if (!(arguments.classes.empty() && arguments.regions.empty() && arguments.unknown.empty()) && arguments.truth.empty())
    throw Error("--classes, --regions and --unknown are for two folders of masks, as in `score PREDICTED TRUE`.");
  check_new_folder(arguments.out, "--out");
  const fs::path file = table_in(arguments.file);
  if (!arguments.truth.empty() || fs::is_directory(file)) return score_masks(arguments, log, out);
  Predictions predictions;
  // In this order, since these tables can be the long ones.
  try {
    predictions = read_results(file, arguments.by);
  } catch (const Error&) {
    if (is_table_of_masks(file)) return score_masks(arguments, log, out);
    throw;
  }
  if (writes_table(arguments) || arguments.surface_tolerance)
    throw Error("--out FILE.csv and --surface-tolerance are for masks, and not for labels. --out DIR writes a report.");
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
    take_thresholds(predictions, read_results(table_in(arguments.validation)), arguments.thresholds,
                    arguments.validation.string());
  }
  return print_and_report(
      std::move(predictions), arguments, [](const fs::path& path) { return read_results(table_in(path)); }, log, out);
}

const RegisterCommand score_registered([] {
  const auto arguments = std::make_shared<ScoreArguments>();
  const Options options = {
      paths_option(
          "against", arguments->against, "OTHER",
          "Test each headline figure against another table's or run's, on the same exams. Repeat it to rank several"),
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
      path_option("out", arguments->out, "DIR",
                  "Also write a report into that new folder; for masks, FILE.csv gets each exam's figures"),
      flag_option("json", arguments->json, "Print JSON"),
  };
  return Command{
      .name = "score",
      .help = "Work out the figures of a table of predictions or a folder of masks, from any tool",
      .arguments = {{"FILE", &arguments->file,
                     "A table with id, <label>_true, and <label>_prob, _logit, _value or _risk; one with <class>_dice; "
                     "a run; or a folder of masks"},
                    {"TRUTH", &arguments->truth, "The folder of the true masks, with the same names", false}},
      .groups = {{"Options", options}, {"Thresholds", describe(arguments->thresholds)}},
      .run = [arguments](Log& log, std::ostream& out) { return run_score(*arguments, log, out); }};
});

}  // namespace
}  // namespace mri
