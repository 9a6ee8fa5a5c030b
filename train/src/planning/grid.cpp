// The plane, size and spacing of the prepared slices.

#include <fmt/format.h>

#include <cmath>

#include "train/src/options/defaults.h"
#include "train/src/planning/choices.h"

namespace mri {
namespace {

// So that a config reads well.
double to_digits(double value, int digits) {
  const double scale = std::pow(10, digits - 1 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

// The next size up that every encoder of the run takes.
int size_for_encoders(int size, const FitOptions& options) {
  const EncoderSpec own = encoder_spec(options);
  const EncoderSpec other = options.learning.head == Head::blend ? encoder_spec(ridge_head_of(options)) : own;
  while (size % options.model.cascade != 0 || size_for(own, size) != size || size_for(other, size) != size) size += 2;
  return size;
}

}  // namespace

std::optional<Organ> organ_of(const Deciding& run) {
  if (!run.draft.options.prepare.crop_to.empty() && !run.facts.organ) ask({Question::About::organ, {run.resolved()}});
  return run.facts.organ;
}

void choose_plane(Deciding& run) {
  Draft& draft = run.draft;
  const bool is_centred = organ_of(run).has_value();
  const Plane leaner = run.scans().leaner_plane;
  if (leaner == Plane::unknown || !draft.is_open("slice-axis") || !draft.options.data.slice_labels.empty() ||
      is_centred)
    return;
  draft.choose("the voxels are about cubes, and these slices need the least padding",
               [&](FitOptions& options) { options.prepare.slice_plane = leaner; });
}

int size_to_hold(double pixels) { return std::max(16, 8 * static_cast<int>(std::ceil(pixels / 8 - 1e-6))); }

void choose_grid(Deciding& run, const Field& field, int wanted) {
  Draft& draft = run.draft;
  const Fingerprint& found = run.scans();
  const PrepareOptions& prepare = draft.options.prepare;
  const int whole = size_to_hold(field.side / prepare.spacing.value_or(found.pixel));
  const bool keeps_pixels = prepare.spacing || prepare.fit == Fit::crop;
  const int size = draft.is_open("size")
                       ? size_for_encoders(keeps_pixels ? std::min(whole, 2048) : wanted, draft.options)
                       : prepare.size;
  const std::string why =
      fmt::format("{:.0f} {} hold {}, {}", field.side, found.has_sizes ? "mm" : "pixels", field.holds,
                  size < whole ? fmt::format("and the time does not allow the scans' own {} pixels", whole)
                               : "and no detail is lost");
  const bool is_centred = organ_of(run).has_value();
  draft.choose(why, [&](FitOptions& options) {
    options.prepare.size = size;
    if (found.has_sizes && draft.is_open("fit")) {
      options.prepare.spacing = size == whole ? to_digits(found.pixel, 5) : to_digits(1.005 * field.side / size, 3);
    } else if (draft.is_open("spacing") && (size == whole || is_centred) && !found.some_have_sizes) {
      options.prepare.fit = Fit::crop;
    }
  });
}

void fill_field_with_organ(Deciding& run) {
  const std::optional<Organ> organ = organ_of(run);
  if (!organ || !run.draft.is_open("spacing") || !run.draft.is_open("fit")) return;
  run.draft.choose("so that the organ fills the field", [&](FitOptions& options) {
    if (organ->has_sizes) {
      options.prepare.spacing = to_digits(std::clamp(organ->field / options.prepare.size, 0.01, 100.0), 3);
    } else {
      options.prepare.fit = Fit::crop;
    }
  });
}

}  // namespace mri
