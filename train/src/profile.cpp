#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "mri/train/fit.h"
#include "train/src/candidates/features.h"
#include "train/src/inference/centring.h"
#include "train/src/step/trainer.h"

namespace mri {
namespace {

constexpr int most_steps = 36;
// A large encoder on a CPU takes many seconds a step, and a few steps show its profile just as well.
constexpr double most_seconds = 60;
constexpr std::array<std::string_view, 7> stages = {"read",     "copy",   "augment", "forward",
                                                    "backward", "update", "metrics"};

std::string advice(std::string_view stage, const FitOptions& options, const Hardware& hardware) {
  if (stage == "read") return "Raise --workers, put --cache on a faster disk, or pass --storage resident.";
  if (stage == "copy") return "Pass --storage resident, or lower --size so that the stacks fit on the device.";
  if (stage == "augment") return "Lower --size, or pass --augment 0.";
  if (stage == "update" || stage == "metrics")
    return "The steps are too small for their fixed costs. Raise --batch-size.";
  std::string options_left = "a lower --size";
  if (options.model.encoder != "small") options_left += ", a smaller --encoder";
  if (hardware.device.is_cpu()) options_left += ", a GPU (--device cuda)";
  if (hardware.device.is_cuda() && hardware.precision == at::kFloat) options_left += ", --precision auto";
  return fmt::format("The device is busy with the network, as it should be. What would help: {}.", options_left);
}

std::string profile_steps(Trainer& trainer, const Hardware& hardware) {
  const Schedule schedule(trainer.plan().options.learning);
  std::map<std::string_view, double> seconds;
  double total = 0;
  Stopwatch stopwatch;
  const Lap lap = [&](std::string_view stage) {
    synchronize(hardware.device);
    const double taken = stopwatch.lap();
    seconds[stage] += taken;
    total += taken;
  };

  int steps = -1;
  const auto wants_more = [&] { return steps < 2 || (steps < most_steps && total < most_seconds); };
  while (wants_more()) {
    Pass pass = trainer.begin_training("Profiling");
    while (wants_more() && !pass.done()) {
      trainer.step(pass, schedule, lap);
      if (++steps > 0) continue;
      // The first step pays for memory and for choosing kernels.
      seconds.clear();
      total = 0;
    }
  }

  std::string table = fmt::format("{:<10}{:>12}{:>8}   over {} steps, waiting for the device after each stage\n",
                                  "stage", "ms a step", "share", steps);
  for (const std::string_view stage : stages) {
    table +=
        fmt::format("{:<10}{:>12.2f}{:>7.1f}%\n", stage, 1000 * seconds[stage] / steps, 100 * seconds[stage] / total);
  }
  const std::string_view slowest = std::ranges::max(stages, {}, [&](std::string_view stage) { return seconds[stage]; });
  return fmt::format("{}Bottleneck: {}. {}\n", table, slowest, advice(slowest, trainer.plan().options, hardware));
}

}  // namespace

std::string profile(const std::filesystem::path& data, const FitOptions& options, Log& log) {
  return with_plain_errors([&]() -> std::string {
    FitOptions asked = options;
    const Extensions none;
    const Hardware hardware = set_up(asked, {}, log);
    Centring centring(std::bind_front(open_dataset, data), data, asked.runtime, hardware.device);
    Planning planning(asked, {}, none, hardware, centring, log);
    const Dataset& dataset = planning.open_data();
    const RunPlan plan = planning.finish();
    const auto network = std::ranges::find(plan.candidates, network_name, &CandidatePlan::name);
    if (network == plan.candidates.end())
      throw Error(
          "--profile times training steps, and a ridge head takes none. A run's time.json has the time of each stage.");
    const Dataset part = with_fold_held_out(dataset, folds_to_train(dataset.manifest).front());
    Trainer trainer(
        part, *network, hardware, log, none,
        {.features = network->on_features ? cached_features(dataset, *network, hardware, log).by_slice : at::Tensor()});
    return profile_steps(trainer, hardware);
  });
}

}  // namespace mri
