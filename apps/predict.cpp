#include "mri/train/predict.h"

#include <fmt/format.h>

#include <iostream>
#include <memory>

#include "apps/command.h"
#include "mri/train/fit.h"
#include "train/src/options.h"

namespace mri {
namespace {

struct Arguments {
  std::filesystem::path run;
  std::filesystem::path data;
  std::filesystem::path out;
  PredictOptions options;
};

int run(const Arguments& arguments, Log& log) {
  keep_freed_memory();
  check_predictions_target(arguments.out);
  const Predictions predictions = predict(arguments.run, arguments.data, arguments.options, log);
  write_predictions(arguments.out, predictions);
  std::cout << fmt::format("Wrote {} (exams: {})\n", arguments.out.string(), predictions.exams.size());
  return 0;
}

const RegisterCommand registered([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{.name = "predict",
                 .help = "Write a model's predictions as a table",
                 .arguments = {{"RUN", &arguments->run, "A run folder, or one of its weight files"},
                               {"DATA", &arguments->data, "A manifest, a folder in MRNet's layout, or one scan"},
                               {"--out", &arguments->out, "The CSV file to write"}},
                 .groups = describe(arguments->options),
                 .run = [arguments](Log& log) { return run(*arguments, log); },
                 .takes_config = true};
});

}  // namespace
}  // namespace mri
