#include <fmt/format.h>

#include <cmath>

#include "train/src/planning/choices.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

// How many networks could each converge in what one would spend on `epochs`.
int members_for(const Deciding& run, const CandidatePlan& network, double epochs) {
  constexpr double epochs_to_converge = 20;
  const FitOptions& options = network.options;
  if (!traits_of(options).may_average_networks || !run.draft.is_open("members")) return 1;
  const double folds = options.data.folds;
  const double exams =
      static_cast<double>(exams_in(run.facts.dataset->manifest, Split::train).size()) * (folds > 1 ? 1 - 1 / folds : 1);
  const double enough =
      std::max(epochs_to_converge, wanted_updates * *options.plan.batch_size * *options.learning.accumulate / exams);
  const int most = std::clamp(networks_that_fit(run, network), 1, most_averaged_networks);
  return static_cast<int>(std::clamp<double>(epochs / enough, 1, most));
}

// Without augmentation, a decoder that sees its slices more often only learns them by heart.
int most_epochs_of_decoders(const Dataset& dataset) {
  constexpr double passes = 20;
  double slices = 0;
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    for (const StackMask& mask : dataset.stack_masks[exam]) slices += mask.stack.depth;
  }
  return static_cast<int>(std::clamp(passes * slices / (decoder_steps_an_epoch * decoder_slices_a_step), 3.0, 100.0));
}

}  // namespace

double cost_of_members(int members) { return members * (1 - (1 - cost_of_predicting) / withheld_parts(members)); }

void choose_length(Deciding& run, const RunPlan& plan) {
  constexpr double least_epochs_in_a_blend = 5;
  if (!run.facts.epoch) ask({Question::About::epoch, plan});
  Draft& draft = run.draft;
  const EpochTime& time = *run.facts.epoch;
  // Less the last figures and the report.
  double left = run.seconds() - time.spent - 4 * time.validation - 2, epoch = time.training + time.validation;
  const bool has_decoders = plan.candidates.front().name == masks_name;
  if (has_decoders) {
    left -= time.ridge;
  } else if (plan.candidates.size() > 1) {
    const int networks = plan.options.model.members;
    epoch = time.training * cost_of_members(networks);
    left -= time.ridge * (1.5 + 0.7 * networks) + networks * time.validation + time.training * cost_of_predicting;
    if (left < least_epochs_in_a_blend * epoch &&
        drop_networks(run, "there is no time to train a network too. More --minutes would allow it")) {
      draft.options = run.resolved();
      return;
    }
  } else if (const int members = members_for(run, plan.candidates.front(), left / epoch); members > 1) {
    draft.choose("one network would learn nothing more in that time",
                 [&](FitOptions& options) { options.model.members = members; });
    epoch *= members;
  }
  const int most = has_decoders ? most_epochs_of_decoders(*run.facts.dataset) : traits_of(draft.options).most_epochs;
  const auto epochs = static_cast<int>(std::llround(std::clamp<double>(left / epoch, 1, most)));
  draft.options.learning.epochs = epochs;
  draft.note(fmt::format(
      "Chose --epochs {}: {}", epochs,
      epochs == most ? "more would gain nothing"
                     : fmt::format("each takes {:.1f} s, and the run has {:g} min", epoch, run.seconds() / 60)));
  if (epoch - left > 0.25 * run.seconds()) draft.warn("Even one epoch takes longer than --minutes allows.");
}

}  // namespace mri
