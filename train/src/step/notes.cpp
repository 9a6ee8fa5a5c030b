#include "train/src/step/notes.h"

#include <fmt/format.h>

#include <algorithm>

#include "mri/train/format.h"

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

std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names) {
  const auto of = [&](const PassFigures& pass) {
    std::string text =
        fmt::format("loss {:.3f}, {}", pass.loss, format_by_label(names.labels, pass.scores, names.metrics));
    for (const auto& [name, value] : pass.custom) text += fmt::format(", {} {:.3f}", name, value);
    return text;
  };
  const PassFigures& train = figures.train;
  return fmt::format("{}: train {} | valid {} | {:.1f} s, {:.0f} slices/s, {:.1f}% waiting for data", title, of(train),
                     of(figures.valid), figures.seconds, train.real_slices / train.seconds,
                     100 * (train.seconds_waited + figures.valid.seconds_waited) / figures.seconds);
}

}  // namespace mri
