#include <fmt/format.h>

#include <memory>
#include <ostream>
#include <set>

#include "apps/command.h"
#include "mri/train/config.h"
#include "mri/train/fit.h"
#include "mri/train/predictor.h"

namespace mri {
namespace {

struct PredictArguments {
  std::filesystem::path run;
  std::filesystem::path data;
  std::filesystem::path out;
  std::filesystem::path explain;
  std::filesystem::path slice_scores;
  std::filesystem::path features;
  std::filesystem::path masks;
  std::filesystem::path dicom;
  PredictOptions options;
};

int run_predict(const PredictArguments& arguments, Log& log, std::ostream& out) {
  keep_freed_memory();
  Predictor predictor(arguments.run, arguments.options, log);
  const bool has_table = predictor.gives_scores();
  if (!has_table && !arguments.masks.empty()) throw Error("This run writes its masks to --out. Leave out --masks.");
  if (has_table) check_may_write_predictions(arguments.out);
  std::set<std::filesystem::path> tables;
  for (const std::filesystem::path& table : {arguments.out, arguments.slice_scores, arguments.features}) {
    if (!table.empty() && !tables.insert(weakly_canonical(absolute(table))).second)
      throw Error("--out, --slice-scores and --features must be different files.");
  }
  const Predicted predicted =
      predictor.predict(arguments.data, {.mask_folder = has_table ? arguments.masks : arguments.out,
                                         .explanation_folder = arguments.explain,
                                         .slice_scores_file = arguments.slice_scores,
                                         .features_file = arguments.features,
                                         .dicom_folder = arguments.dicom});
  if (has_table) write_predictions(arguments.out, predicted.scores);
  for (const std::string& caveat : has_table ? predicted.scores.caveats : predicted.mask_figures.caveats)
    log.warn(caveat);
  for (const std::filesystem::path& written :
       {arguments.explain, arguments.slice_scores, arguments.features, arguments.masks, arguments.dicom}) {
    if (exists(written)) out << fmt::format("Wrote {}\n", written.string());
  }
  const size_t exams = (has_table ? predicted.scores.exams : predicted.mask_figures.exams).size();
  out << fmt::format("Wrote {} (exams: {})\n", arguments.out.string(), exams);
  return 0;
}

const RegisterCommand predict_registered([] {
  const auto arguments = std::make_shared<PredictArguments>();
  std::vector<OptionGroup> groups = describe(arguments->options);
  groups.push_back(
      {"Output",
       {path_option("explain", arguments->explain, "DIR",
                    "Also write a page with a viewer for each exam, and each slice's share and heat maps"),
        path_option("dicom", arguments->dicom, "DIR",
                    "Also write a DICOM SEG and a structured report, for the scan's own study"),
        path_option("slice-scores", arguments->slice_scores, "FILE.csv",
                    "Also write a score for each slice, if the run had --slice-labels"),
        path_option("features", arguments->features, "FILE.csv", "Also write what the head sees of each exam"),
        path_option("masks", arguments->masks, "DIR",
                    "Also write masks and their volumes, if the run had --with-masks")}});
  return Command{
      .name = "predict",
      .help = "Write a model's predictions as a table, or its masks",
      .arguments = {{"RUN", &arguments->run, "A run folder, or one of its weight files"},
                    {"DATA", &arguments->data, "A manifest, a data set's folder, a scan, or a folder of scans"},
                    {"--out", &arguments->out, "The CSV file to write, or for a segmentation the folder of masks"}},
      .groups = groups,
      .run = [arguments](Log& log, std::ostream& out) { return run_predict(*arguments, log, out); },
      .takes_config = true,
      .given = &arguments->options.given};
});

}  // namespace
}  // namespace mri
