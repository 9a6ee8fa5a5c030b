#include "mri/train/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <memory>
#include <ostream>

#include "apps/command.h"
#include "apps/event_log.h"
#include "mri/models/aggregators.h"
#include "mri/models/encoders.h"
#include "mri/train/config.h"
#include "mri/train/format.h"
#include "mri/train/target_kinds.h"

namespace mri {
namespace {

struct FitArguments {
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

std::atomic<int> caught_signal = 0;

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) {
    struct sigaction action{};
    action.sa_handler = [](int caught) { caught_signal = caught; };
    // A second Ctrl-C ends the process at once. Schedulers repeat the other two.
    action.sa_flags = static_cast<int>(SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0U));
    sigaction(number, &action, nullptr);
  }
}

void print_result(const FitResult& result, const FitArguments& arguments, std::ostream& out) {
  const bool in_folds = result.models.size() > 1;
  const bool mixed = std::ranges::count(result.metrics, result.metrics.front()) < std::ssize(result.metrics);
  for (const ModelResult& model : result.models) {
    if (model.epochs_run == 0) continue;
    out << fmt::format("{} epoch{}: {} of {}\n", result.chose_epoch ? "Best" : "Kept",
                       in_folds ? fmt::format(" of fold {}", model.fold) : "", model.kept_epoch, model.epochs_run);
  }
  out << fmt::format(
      "{}{}: {}\n", in_folds ? "Out-of-fold" : "Validation", mixed ? "" : " " + result.metrics.front(),
      format_by_label(result.labels, result.scores, mixed ? result.metrics : std::vector<std::string>()));
  for (const std::string& caveat : result.caveats) out << caveat << '\n';
  const std::filesystem::path report = arguments.out / "report.html";
  out << fmt::format("Wrote {}\n", (exists(report) ? report : arguments.out).string());
}

void print_next_commands(const FitResult& result, const FitArguments& arguments, std::ostream& out) {
  if (result.test_exams > 0) {
    out << fmt::format(
        "For the fair figure on the {} test exams, once all choices are made: {} evaluate {} {} --split test\n",
        result.test_exams, for_shell(program_invocation_name), for_shell(arguments.out), for_shell(arguments.data));
  }
  out << fmt::format("To predict: {} predict {} {} --out {}\n", for_shell(program_invocation_name),
                     for_shell(arguments.out), for_shell(arguments.data),
                     result.metrics.front() == "Dice" ? "masks" : "predictions.csv");
}

int run_fit(const FitArguments& arguments, Log& log, std::ostream& out) {
  keep_freed_memory();
  if (arguments.profile) {
    out << profile(arguments.data, arguments.options, log);
    return 0;
  }
  if (arguments.out.empty()) throw Error("--out is required. Name the run folder to create.");
  catch_signals();
  try {
    const FitResult result =
        fit(arguments.data, arguments.out, arguments.options, log, {.should_stop = [] { return caught_signal != 0; }});
    if (result.models.empty()) return 0;
    print_result(result, arguments, out);
    if (!is_watched_by_program()) print_next_commands(result, arguments, out);
    return 0;
  } catch (const Stopped& stopped) {
    log.note(stopped.what());
    // As a shell reports a signal, so that a job script can tell this from success and from an error.
    return 128 + (caught_signal != 0 ? caught_signal.load() : SIGTERM);
  }
}

constexpr const char* overview = R"(Train a model, judge it fairly, and write a report.

  mri-train fit DATA --out RUN [OPTIONS]

DATA is a table with the columns id, path and what to learn, or MRNet's folder.
The run chooses how to learn from the data, the machine and the time.

  mri-train fit exams.csv --out run                  columns of 0 and 1
  mri-train fit exams.csv --task grade --out run     classes
  mri-train fit exams.csv --regress age --out run    a number
  mri-train fit exams.csv --segment --out run        a column of masks

  --survival TIME,EVENT  learn a time to an event; --ordinal A learns grades
  --covariates A,B       columns that the model sees beside the scans
  --with-masks=0         do not let a column of masks teach the labels
  --minutes X            how long the run may take; default: 30
  --preset quick         a first result in about a minute
  --folds N              cross-validate; default for a small study: 5
  --by A,B               break the results down by these columns
  --resume               go on with a run that was stopped
  --help-all             list every option
)";

Choices registered_choices() {
  Choices choices{target_choices().targets, encoders().names(), aggregators().names()};
  choices.encoders.insert(choices.encoders.begin(), "auto");
  choices.encoders.insert(choices.encoders.end(), {"resunet", "unet", "custom"});
  return choices;
}

const RegisterCommand fit_registered([] {
  const auto arguments = std::make_shared<FitArguments>();
  std::vector<OptionGroup> groups = describe(arguments->options, registered_choices());
  groups.front().options.push_back(
      flag_option("resume", arguments->options.resume, "Go on from the run's last checkpoint, if there is one"));
  groups.push_back({"Diagnosis",
                    {flag_option("profile", arguments->profile,
                                 "Time the stages of a few dozen steps and name the bottleneck; writes no run")}});
  return Command{
      .name = "fit",
      .help = "Train a model",
      .arguments = {{"DATA", &arguments->data, "A manifest, or a BIDS, nnU-Net, Decathlon or MRNet folder"},
                    {"--out", &arguments->out, "The run folder to create; required, except with --profile", false}},
      .groups = groups,
      .run = [arguments](Log& log, std::ostream& out) { return run_fit(*arguments, log, out); },
      .takes_config = true,
      .given = &arguments->options.given,
      .overview = overview};
});

}  // namespace
}  // namespace mri
