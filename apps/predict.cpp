#include "mri/train/predict.h"

#include <fmt/format.h>

#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/train/fit.h"
#include "train/internal/options/options.h"
#include "train/internal/run/results.h"
#include "train/internal/statistics/predictions.h"

namespace mri {
namespace {

struct PredictArguments {
  std::filesystem::path run;
  std::filesystem::path data;
  std::filesystem::path out;
  std::filesystem::path explain;
  std::filesystem::path slice_scores;
  std::filesystem::path masks;
  PredictOptions options;
};

int run_predict(const PredictArguments& arguments, Log& log, std::ostream& out) {
  keep_freed_memory();
  const auto told = [&](const auto& results) {
    for (const std::string& caveat : results.caveats) log.warn(caveat);
    return results.exams.size();
  };
  size_t exams = 0;
  if (is_segmentation(arguments.run) && arguments.explain.empty() && arguments.slice_scores.empty()) {
    if (!arguments.masks.empty()) throw Error("This run writes its masks to --out. Leave out --masks.");
    exams = told(segment(arguments.run, arguments.data, arguments.out, arguments.options, log));
  } else {
    check_not_of_a_run(arguments.out, "--out");
    if (!arguments.slice_scores.empty()) check_not_of_a_run(arguments.slice_scores, "--slice-scores");
    check_predictions_target(arguments.out);
    if (!arguments.explain.empty()) {
      explain(arguments.run, arguments.data, arguments.explain, arguments.options, log);
      out << fmt::format("Wrote {}\n", arguments.explain.string());
    }
    if (!arguments.slice_scores.empty()) {
      if (weakly_canonical(absolute(arguments.slice_scores)) == weakly_canonical(absolute(arguments.out)))
        throw Error("--slice-scores and --out must be two files.");
      score_slices(arguments.run, arguments.data, arguments.slice_scores, arguments.options, log);
      out << fmt::format("Wrote {}\n", arguments.slice_scores.string());
    }
    if (!arguments.masks.empty()) {
      segment(arguments.run, arguments.data, arguments.masks, arguments.options, log);
      out << fmt::format("Wrote {}\n", arguments.masks.string());
    } else if (arguments.options.probabilities) {
      log.warn("--probabilities has no effect without --masks.");
    }
    const Predictions predictions = predict(arguments.run, arguments.data, arguments.options, log);
    write_predictions(arguments.out, predictions);
    exams = told(predictions);
  }
  out << fmt::format("Wrote {} (exams: {})\n", arguments.out.string(), exams);
  return 0;
}

const RegisterCommand predict_registered([] {
  const auto arguments = std::make_shared<PredictArguments>();
  std::vector<OptionGroup> groups = describe(arguments->options);
  groups.push_back({"Output",
                    {path_option("explain", arguments->explain, "DIR",
                                 "Also write each slice's share, key slices and heat maps there"),
                     path_option("slice-scores", arguments->slice_scores, "FILE.csv",
                                 "Also write a score for each slice, if the run had --slice-labels"),
                     path_option("masks", arguments->masks, "DIR",
                                 "Also write masks and their volumes, if the run had --with-masks")}});
  return Command{
      .name = "predict",
      .help = "Write a model's predictions as a table, or its masks",
      .arguments = {{"RUN", &arguments->run, "A run folder, or one of its weight files"},
                    {"DATA", &arguments->data, "A manifest, a folder in MRNet's layout, a scan, or a folder of scans"},
                    {"--out", &arguments->out, "The CSV file to write, or for a segmentation the folder of masks"}},
      .groups = groups,
      .run = [arguments](Log& log, std::ostream& out) { return run_predict(*arguments, log, out); },
      .takes_config = true,
      .given = &arguments->options.given};
});

}  // namespace
}  // namespace mri
