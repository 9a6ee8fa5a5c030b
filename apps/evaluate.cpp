#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "apps/command.h"
#include "mri/train/fit.h"
#include "mri/train/predict.h"
#include "mri/volumes/error.h"
#include "train/src/options.h"

namespace mri {
namespace {

struct Arguments {
  std::filesystem::path run;
  std::filesystem::path data;
  PredictOptions options;
  bool json = false;
};

std::string as_json(const std::vector<LabelScore>& scores, size_t exams) {
  nlohmann::ordered_json result = {{"exams", exams}};
  for (const LabelScore& score : scores) {
    result["labels"][score.label] = {{"auc", score.auc},
                                     {"auc_low", score.auc_low},
                                     {"auc_high", score.auc_high},
                                     {"positives", score.positives},
                                     {"negatives", score.negatives}};
  }
  return result.dump(2) + "\n";
}

std::string as_text(const std::vector<LabelScore>& scores) {
  std::string text;
  for (const LabelScore& score : scores) {
    text += fmt::format("{}: AUC {}", score.label, score.auc ? fmt::format("{:.3f}", *score.auc) : "undefined");
    if (score.auc_low) text += fmt::format(" (95% interval {:.3f} to {:.3f})", *score.auc_low, *score.auc_high);
    text += fmt::format(", {} positive and {} negative exams\n", score.positives, score.negatives);
  }
  return text;
}

int run(const Arguments& arguments, Log& log) {
  keep_freed_memory();
  const Predictions predictions = predict(arguments.run, arguments.data, arguments.options, log);
  const std::vector<LabelScore> scores = score(predictions);
  if (std::ranges::all_of(scores, [](const LabelScore& score) { return score.positives + score.negatives == 0; })) {
    throw Error(
        fmt::format("{} has no values for the run's labels, such as \"{}\". Use `predict` for data without labels.",
                    arguments.data.string(), scores.front().label));
  }
  const auto may_be_trained_on = [](const Exam& exam) {
    return exam.split == Split::train || exam.split == Split::unassigned;
  };
  if (!arguments.options.split && std::ranges::any_of(predictions.exams, may_be_trained_on)) {
    log.warn("These figures cover every exam, and are too good if the run trained on some. Choose with --split.");
  }
  std::cout << (arguments.json ? as_json(scores, predictions.exams.size()) : as_text(scores));
  return 0;
}

const RegisterCommand registered([] {
  const auto arguments = std::make_shared<Arguments>();
  std::vector<OptionGroup> groups = describe(arguments->options);
  groups.push_back({"Output", {flag_option("json", arguments->json, "Print JSON")}});
  return Command{.name = "evaluate",
                 .help = "Score a model on labelled exams",
                 .arguments = {{"RUN", &arguments->run, "A run folder, or one of its weight files"},
                               {"DATA", &arguments->data, "A manifest, or a folder in MRNet's layout"}},
                 .groups = groups,
                 .run = [arguments](Log& log) { return run(*arguments, log); },
                 .takes_config = true};
});

}  // namespace
}  // namespace mri
