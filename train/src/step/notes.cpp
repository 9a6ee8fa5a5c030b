#include "train/src/step/notes.h"

#include <fmt/format.h>

#include <algorithm>

namespace mri {

std::string model_note(const FitOptions& options, int64_t parameters) {
  const LearningOptions& learning = options.learning;
  const bool two_rates = learning.encoder_lr && learning.encoder_lr != learning.lr && !options.model.freeze_encoder;
  return fmt::format("Model: {} parameters to learn, from {}; learning rate {}{}", parameters,
                     options.weights == "none" ? "random weights" : options.weights, *learning.lr,
                     two_rates ? fmt::format(", and {} in the encoder", *learning.encoder_lr) : "");
}

std::string batching_note(const Planner& planner, const FitOptions& options, bool resident) {
  const Plan plan = planner.plan(options.learning.seed, 1);
  std::string how = fmt::format("{}, {} exams a step", planner.batching() == Batching::bucketed ? "bucketed" : "padded",
                                planner.slots());
  if (planner.batching() == Batching::packed) {
    how = fmt::format("packed, up to {} slices a step (about {:.1f} exams)", planner.slice_budget(),
                      planner.exams_per_pack());
    const auto overlong = std::ranges::count_if(
        plan, [&](const Pack& pack) { return planner.real_slices(pack) > planner.slice_budget(); });
    if (overlong > 0) how += fmt::format(", {} deeper exams whole in steps of their own", overlong);
  }
  return fmt::format("Batches: {}, {} steps an epoch, {:.1f}% padding; stacks {}", how, plan.size(),
                     100 * planner.padding_fraction(plan),
                     resident ? "resident on the device" : "streamed from the cache");
}

// One figure, so that the line fits a terminal. metrics.jsonl has each target's.
std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names) {
  const PassFigures& valid = figures.valid;
  double sum = 0, count = 0;
  for (size_t target = 0; target < valid.scores.size(); ++target) {
    if (names.metrics[target] != names.metrics.front() || !valid.scores[target]) continue;
    sum += *valid.scores[target];
    ++count;
  }
  std::string text = fmt::format("{}: loss {:.3f} | valid loss {:.3f}", title, figures.train.loss, valid.loss);
  if (count > 0) text += fmt::format(", {}{} {:.3f}", count > 1 ? "mean " : "", names.metrics.front(), sum / count);
  for (const auto& [name, value] : valid.custom) text += fmt::format(", {} {:.3f}", name, value);
  return fmt::format("{} | {:.1f} s", text, figures.seconds);
}

std::string speed_note(const EpochFigures& figures) {
  const PassFigures& train = figures.train;
  return fmt::format("Speed: {:.0f} slices/s, {:.1f}% waiting for data", train.real_slices / train.seconds,
                     100 * (train.seconds_waited + figures.valid.seconds_waited) / figures.seconds);
}

}  // namespace mri
