#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/base/error.h"
#include "mri/train/config.h"
#include "mri/train/fit.h"
#include "mri/train/format.h"
#include "mri/train/report.h"
#include "mri/train/target_kinds.h"

namespace mri {
namespace {

struct EvaluateArguments {
  std::filesystem::path run;
  std::filesystem::path data;
  std::filesystem::path out;
  PredictOptions options;
  bool json = false;
  bool masks = false;
};

int run_evaluate(const EvaluateArguments& arguments, Log& log, std::ostream& out) {
  keep_freed_memory();
  const auto print = [&](const auto& results, bool any_known) {
    if (!any_known)
      throw Error(fmt::format("{} has no values for the run's labels or masks. Use `predict` for data without them.",
                              arguments.data.string()));
    out << format_scores(results, nullptr, arguments.json, log);
    return 0;
  };
  Predicted predicted;
  bool of_masks = arguments.masks;
  if (arguments.out.empty()) {
    Predictor predictor(arguments.run, arguments.options, log);
    of_masks = of_masks || !predictor.gives_scores();
    predicted = predictor.predict(arguments.data, {.scores = !of_masks, .mask_figures = of_masks});
  } else {
    predicted = evaluate(arguments.run, arguments.data, arguments.out, arguments.options, log);
    of_masks = of_masks || std::ranges::none_of(predicted.scores.exams, has_any_truth);
    log.note("Wrote " + (arguments.out / "report.html").string());
  }
  if (of_masks)
    return print(predicted.mask_figures, std::ranges::any_of(score(predicted.mask_figures), &ClassScore::exams));
  return print(predicted.scores, std::ranges::any_of(predicted.scores.exams, has_any_truth));
}

const RegisterCommand evaluate_registered([] {
  const auto arguments = std::make_shared<EvaluateArguments>();
  std::vector<OptionGroup> groups = describe(arguments->options);
  groups.push_back(
      {"Output",
       {path_option("out", arguments->out, "DIR",
                    "Also write a report, predictions, plots and tables into that new folder"),
        flag_option("json", arguments->json, "Print JSON"),
        flag_option("masks", arguments->masks, "For a run --with-masks: score its masks, and not its labels")}});
  return Command{.name = "evaluate",
                 .help = "Score a model on labelled exams",
                 .arguments = {{"RUN", &arguments->run, "A run folder, or one of its weight files"},
                               {"DATA", &arguments->data, "A manifest or a data set's folder, as for fit"}},
                 .groups = groups,
                 .run = [arguments](Log& log, std::ostream& out) { return run_evaluate(*arguments, log, out); },
                 .takes_config = true,
                 .given = &arguments->options.given};
});

}  // namespace
}  // namespace mri
