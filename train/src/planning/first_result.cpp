// A ridge head alone comes first, so that a long run has a result within about a minute.

#include <cmath>

#include "train/src/options/defaults.h"
#include "train/src/planning/choices.h"

namespace mri {

void ask_for_first_result(const Deciding& run, const RunPlan& plan) {
  constexpr double seconds_for_features = 25, most_share_of_run = 0.1;
  constexpr int least_size = 64;
  const CandidatePlan& first = plan.candidates.front();
  // The other processes of a group would only wait for it.
  if (run.facts.has_first_result || run.facts.machine.processes > 1 || first.name == network_name) return;
  double slices = 0;
  for (const std::vector<CachedStack>& stacks : run.facts.dataset->stacks) slices += depth_of(stacks).slices;
  const double seconds_a_pixel = slices / run.cost_of(first.options).pixels_a_second;

  FitOptions options = first.options;
  options.learning.ridge_encoder = same_encoder;
  options = ridge_head_of(options);
  options.data.with_masks = options.report = options.resume = false;
  options.preset.clear();
  options.given.reset();
  PrepareOptions& prepare = options.prepare;
  const int own_size = prepare.size;
  const auto affordable = static_cast<int>(std::min(std::sqrt(seconds_for_features / seconds_a_pixel), 4096.0));
  const int lower = size_for(encoder_spec(options), std::max(least_size, affordable / 8 * 8));
  // Without a spacing, a smaller crop would show less.
  if (1.2 * lower < own_size && (prepare.spacing || prepare.fit != Fit::crop)) {
    prepare.size = lower;
    if (prepare.spacing) *prepare.spacing *= static_cast<double>(own_size) / lower;
  }
  const bool shares_features = first.name == ridge_name && prepare.size == own_size;
  if (shares_features ? plan.candidates.size() > 1
                      : seconds_a_pixel * prepare.size * prepare.size <= most_share_of_run * run.seconds())
    ask({Question::About::first_result, {options}});
}

}  // namespace mri
