#include "train/src/run/resuming.h"

#include <fmt/format.h>

#include <set>

#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/run/migrations.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Those that a resumed run must repeat.
Options fixed_options(FitOptions& options) {
  static const std::set<std::string> free = {"preset",       "checkpoint-minutes",
                                             "report",       "epochs",
                                             "device",       "threads",
                                             "workers",      "storage",
                                             "cache",        "memory",
                                             "cuda-graph",   "fuse-layers",
                                             "fuse-pooling", "round-packs",
                                             "minutes"};
  Options fixed = all_of(describe(options, target_choices()));
  std::erase_if(fixed, [](const Option& option) { return free.contains(option.name); });
  return fixed;
}

std::string value_of(const Option& option) {
  const std::string line = format_config({option});
  const size_t start = option.name.size() + 3;
  return line.empty() ? "not given" : line.substr(start, line.size() - start - 1);
}

// A line for each option that is neither as it was first asked for, nor as it was `resolved`.
std::string differences(FitOptions options, const std::optional<FitOptions>& resolved, RunRecord& record) {
  const std::map<std::string, std::string> then = values_to_repeat(resolved.value_or(FitOptions()));
  const std::map<std::string, std::string> defaults = values_to_repeat({});
  std::string faults;
  for (const Option& option : fixed_options(options)) {
    // An option that is newer than the run was not given.
    const std::string& first = record.asked.try_emplace(option.name, defaults.at(option.name)).first->second;
    const std::string value = value_of(option);
    if (value != first && (!resolved || value != then.at(option.name)))
      faults += fmt::format("\n  --{} was {}, and is now {}", option.name, first, value);
  }
  return faults;
}

void refuse_differences(const fs::path& run, const std::string& faults) {
  if (faults.empty()) return;
  throw Error(fmt::format("Cannot resume {}, since its options differ:{}\nRepeat them, or pass --config {}.",
                          run.string(), faults, (run / "config.toml").string()));
}

}  // namespace

std::map<std::string, std::string> values_to_repeat(FitOptions options) {
  std::map<std::string, std::string> values;
  for (const Option& option : fixed_options(options)) values[option.name] = value_of(option);
  return values;
}

FitOptions resumed_options(const fs::path& run, FitOptions asked, RunRecord& record, Log& log) {
  if (!fs::exists(run / "config.toml")) {
    refuse_differences(run, differences(asked, std::nullopt, record));
    return asked;
  }
  FitOptions resolved = read_run_options(run);
  migrate_command(run, asked, record);
  const LearningOptions planned = resolved.learning;
  LearningOptions& learning = asked.learning;
  // A run that keeps its best epoch does so whichever word asked for it.
  if (learning.keep != Keep::last && planned.keep != Keep::last) learning.keep = planned.keep;
  const bool left_open = learning.epochs == LearningOptions().epochs && is_automatic(asked);
  if (asked.given ? !asked.given->names("epochs") : left_open) learning.epochs = planned.epochs;
  const bool more_patience = planned.patience > 0 && learning.patience > planned.patience;
  if (more_patience) record.asked["patience"] = std::to_string(resolved.learning.patience = learning.patience);

  if (!takes_steps(planned)) learning.epochs = planned.epochs;
  std::string faults = differences(asked, resolved, record);
  if (learning.epochs < planned.epochs)
    faults += fmt::format("\n  --epochs was {}, and is now {}; it can only rise", planned.epochs, learning.epochs);
  if (learning.epochs > planned.epochs && !is_lone_network(planned))
    faults +=
        fmt::format("\n  --epochs was {}, and is now {}; a blend cannot be extended", planned.epochs, learning.epochs);
  refuse_differences(run, faults);
  if (asked.minutes) log.note("A resumed run keeps the epochs that --minutes first led to.");
  asked.minutes.reset();
  const Options own = fixed_options(asked);
  for (const Option& option : fixed_options(resolved)) copy_value(option, option_named(own, option.name));

  if (learning.epochs > planned.epochs) {
    if (!more_patience && record.result && ended_by_patience(*record.result, planned)) {
      throw Error(
          fmt::format("--patience {} ended {}, so more --epochs alone would train nothing. Raise --patience too.",
                      planned.patience, run.string()));
    }
    log.note(
        fmt::format("Extending the run from {} to {} epochs. Its schedule differs from that of a run planned so long.",
                    planned.epochs, learning.epochs));
  }
  if (more_patience || learning.epochs > planned.epochs) record.finished = false;
  return asked;
}

bool ended_by_patience(const FitResult& result, const LearningOptions& learning) {
  return learning.patience > 0 && std::ranges::all_of(result.models, [&](const ModelResult& model) {
           return model.epochs_run < learning.epochs || model.epochs_run - model.kept_epoch >= learning.patience;
         });
}

}  // namespace mri
