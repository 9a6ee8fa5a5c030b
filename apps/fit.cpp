#include "mri/train/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <memory>

#include "apps/command.h"
#include "train/src/options.h"
#include "train/src/summary.h"

namespace mri {
namespace {

struct Arguments {
  std::filesystem::path data;
  std::filesystem::path out;
  FitOptions options;
  bool profile = false;
};

std::string for_shell(const std::filesystem::path& path) {
  const std::string& text = path.native();
  if (std::ranges::all_of(text, [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("/._-").find(c) != std::string_view::npos;
      })) {
    return text;
  }
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

int run(const Arguments& arguments, Log& log) {
  keep_freed_memory();
  if (arguments.profile) {
    std::cout << profile(arguments.data, arguments.options, log);
    return 0;
  }
  const FitResult result = fit(arguments.data, arguments.out, arguments.options, log);
  std::cout << fmt::format("Best epoch: {} of {}, valid AUC {} (on the exams that chose it)\n", result.best_epoch,
                           result.epochs_run, format_auc(result.labels, result.valid_auc));
  for (const std::filesystem::path& file : result.files) std::cout << fmt::format("Wrote {}\n", file.string());
  std::cout << fmt::format("To predict: {} predict {} {} --out predictions.csv\n", for_shell(program_invocation_name),
                           for_shell(arguments.out), for_shell(arguments.data));
  return 0;
}

const RegisterCommand registered([] {
  const auto arguments = std::make_shared<Arguments>();
  std::vector<OptionGroup> groups = describe(arguments->options);
  groups.push_back({"Diagnosis",
                    {flag_option("profile", arguments->profile,
                                 "Time the stages of a few dozen steps and name the bottleneck; writes no run")}});
  return Command{.name = "fit",
                 .help = "Train a model",
                 .arguments = {{"DATA", &arguments->data, "A manifest, or a folder in MRNet's layout"},
                               {"--out", &arguments->out, "The run folder to create"}},
                 .groups = groups,
                 .run = [arguments](Log& log) { return run(*arguments, log); },
                 .takes_config = true};
});

}  // namespace
}  // namespace mri
