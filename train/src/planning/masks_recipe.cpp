#include <numbers>

#include <fmt/format.h>

#include <cmath>

#include "train/src/options/defaults.h"
#include "train/src/planning/choices.h"
#include "train/src/targets/mask_rules.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

// With a margin for new exams.
Field field_for_masks(const Deciding& run) {
  const Fingerprint& found = run.scans();
  if (const std::optional<Organ> organ = organ_of(run)) return {organ->field, "the organ"};
  // The folds share one field, so no fold's masks may shape it.
  if (run.draft.options.data.folds > 0)
    return {std::min(found.widest, found.has_sizes ? 1.05 * found.widest_body : found.widest), "every body"};
  if (found.has_sizes && found.field_of_masks && 1.25 * *found.field_of_masks < found.field)
    return {1.25 * *found.field_of_masks, "every training mask, with a margin"};
  return {std::max(found.field, found.widest_mask), "nearly every slice"};
}

// Both stages see so many pixels a side, and together take the time of one at `wanted`.
int window_for(int own_size, int wanted, int cascade) {
  return std::min(size_to_hold(1.0 * own_size / cascade), static_cast<int>(wanted / std::numbers::sqrt2) / 8 * 8);
}

void choose_cascade(Deciding& run, const Field& field, int own_size, int wanted) {
  constexpr double margin = 1.2, least_gain = 1.4;
  constexpr int most = 4;
  Draft& draft = run.draft;
  const std::optional<double> organ = run.scans().organ;
  if (!organ || own_size < least_gain * wanted || organ_of(run) || !draft.is_open("size") ||
      !draft.is_open("spacing") || !draft.is_open("fit"))
    return;
  const int window = window_for(own_size, wanted, 1);
  const int cascade =
      std::min({most, static_cast<int>(field.side / (margin * *organ)), (own_size + window - 1) / window});
  if (cascade < 2) return;
  draft.choose("the masks fill a small part of the slices, so the time goes to windows around them",
               [&](FitOptions& options) { options.model.cascade = cascade; });
}

void choose_augmentation(Draft& draft, double epochs, bool has_thin_slices) {
  constexpr double least_epochs_for_artefacts = 15;
  if (epochs < least_epochs_for_artefacts) {
    return draft.choose("a short run has little time to learn its exams by heart", [](FitOptions& options) {
      options.augment.rotation = 10;
      options.augment.shift = 0.04;
      options.augment.scale = 0.1;
      options.augment.move_share = 0.8;
    });
  }
  draft.choose("patients and scanners differ in these ways", [](FitOptions& options) {
    AugmentOptions& augment = options.augment;
    augment.scale = 0.15;
    augment.move_share = 0.8;
    augment.gamma = augment.bias_field = 0.3;
    augment.noise = 0.05;
    augment.blur = 1;
    augment.low_resolution = 0.4;
    augment.warp = 0.04;
  });
  if (has_thin_slices)
    draft.choose("the slices are thin enough to turn a scan about any axis",
                 [](FitOptions& options) { options.augment.tilt = 12; });
}

}  // namespace

void choose_for_masks(Deciding& run) {
  constexpr int slab_slices = 48, least_size_to_shrink_to = 96, greatest_size = 384;
  Draft& draft = run.draft;
  require_weights(run);
  choose_plane(run);
  const Fingerprint& found = run.scans();
  if (traits_of(draft.options).may_take_slabs && 2 * found.depth > 3 * slab_slices) {
    draft.choose(fmt::format("whole scans of {} slices would leave few updates", found.depth),
                 [&](FitOptions& options) { options.sampling.slices = slab_slices; });
  }

  const FitOptions so_far = run.resolved();
  const int slices = std::min(found.depth, so_far.sampling.slices.value_or(found.depth));
  const double pixels = run.cost_of(so_far).pixels_a_second * run.facts.machine.processes * 0.7 * run.seconds() /
                        std::max(1, so_far.data.folds);
  const double exams_seen = wanted_updates * *so_far.plan.batch_size * *so_far.learning.accumulate;
  const double affordable_side = std::sqrt(pixels / exams_seen / slices);
  const Field field = field_for_masks(run);
  const int own_size = size_to_hold(field.side / found.pixel);
  const int wanted = std::clamp(static_cast<int>(affordable_side) / 8 * 8, least_size_to_shrink_to, greatest_size);
  if (so_far.data.segment && resolved_encoder(so_far) == "resunet") choose_cascade(run, field, own_size, wanted);
  const int cascade = draft.options.model.cascade;
  choose_grid(run, field, cascade > 1 ? cascade * window_for(own_size, wanted, cascade) : std::min(own_size, wanted));
  if (resolved_encoder(so_far) == "unet") return;

  // Twice the width takes three times as long.
  const int size = draft.options.prepare.size / cascade;
  const double pixels_a_slice = (cascade > 1 ? 2 : 1) * std::pow(size, 2);
  const double to_spare = std::pow(affordable_side, 2) / pixels_a_slice;
  draft.choose(
      to_spare >= 12 ? "there is time for a wide network" : "a narrow network on single exams gets the most updates",
      [&](FitOptions& options) {
        options.model.widths = widths_for(size);
        for (int& width : options.model.widths) width *= to_spare >= 12 ? 2 : 1;
        options.plan.batch_size = to_spare >= 24 ? 2 : 1;
      });
  if (so_far.augment.enabled)
    choose_augmentation(draft, pixels / (pixels_a_slice * slices * found.exams), found.has_thin_slices);
}

}  // namespace mri
