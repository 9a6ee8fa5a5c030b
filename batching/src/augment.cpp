#include "batching/internal/augment.h"

#include <cmath>
#include <numbers>

#include "mri/base/error.h"
#include "mri/batching/input_scaling.h"

namespace mri {
namespace {

Flip anatomical_axis(Flip direction, Plane plane) {
  if (direction == Flip::horizontal) return plane == Plane::sagittal ? Flip::front_back : Flip::left_right;
  return plane == Plane::axial ? Flip::front_back : Flip::head_foot;
}

}  // namespace

Flip direction_in_slice(Flip flip, Plane plane) {
  if (flip == Flip::none || flip == Flip::horizontal || flip == Flip::vertical) return flip;
  if (plane == Plane::unknown) {
    throw Error(
        "--flip names an anatomical axis, but some stacks have no orientation. Use horizontal, vertical or none.");
  }
  for (const Flip direction : {Flip::horizontal, Flip::vertical}) {
    if (anatomical_axis(direction, plane) == flip) return direction;
  }
  return Flip::none;
}

Options describe(AugmentOptions& options) {
  const Option flip =
      choice_option("flip", options.flip, {"none", "horizontal", "vertical", "left-right", "front-back", "head-foot"},
                    "What half of the stacks have mirrored; only for targets that do not depend on that side");
  return {
      flag_option("augment", options.enabled, "0 turns all augmentation off"),
      real_option("rotation", options.rotation, {0, 180}, "Largest rotation, in degrees"),
      real_option("shift", options.shift, {0, 0.5}, "Largest shift, as a share of the side"),
      real_option("scale", options.scale, {0, 0.5}, "Largest change of size, as a share"),
      real_option(
          "move-share", options.move_share, {0, 1},
          "The share of stacks that are rotated, shifted and scaled; default: 1, or 0.5 for outcomes and grades"),
      real_option("contrast", options.contrast, {0, 0.9}, "Largest change of contrast, as a share"),
      flip,
      real_option("random-gamma", options.gamma, {0, 1}, "Largest logarithm of a power that the greys are raised to"),
      real_option("bias-field", options.bias_field, {0, 1}, "Largest logarithm of a smooth gain across the stack"),
      real_option("noise", options.noise, {0, 0.5}, "Largest deviation of added noise, as a share of black to white"),
      real_option("blur", options.blur, {0, 10}, "Largest deviation of a Gaussian blur, in pixels"),
      real_option("low-resolution", options.low_resolution, {0, 0.9}, "Largest share of the resolution that is lost"),
      real_option("warp", options.warp, {0, 0.1}, "Largest move of a smooth warp, as a share of the side"),
      real_option("tilt", options.tilt, {0, 45}, "Largest rotation out of the slices' plane, in degrees"),
  };
}

SliceTransform draw_transform(const CachedStack& stack, const AugmentOptions& options, Random random) {
  const auto within = [&](double limit) { return options.enabled ? random.uniform(-limit, limit) : 0.0; };
  // Every draw is always made, so that turning one off leaves the others as they were.
  double angle = within(options.rotation) * std::numbers::pi / 180;
  double shift_x = 2 * within(options.shift);
  double shift_y = 2 * within(options.shift);
  double zoom = 1 + within(options.scale);
  const double contrast = 1 + within(options.contrast);
  const Flip flip = within(1) < 0 ? direction_in_slice(options.flip, stack.plane) : Flip::none;
  if (random.uniform() >= options.move_share) {
    angle = shift_x = shift_y = 0;
    zoom = 1;
  }

  const double cos = std::cos(angle) / zoom;
  const double sin = std::sin(angle) / zoom;
  const double mirror_x = flip == Flip::horizontal ? -1 : 1;
  const double mirror_y = flip == Flip::vertical ? -1 : 1;
  const double gain = contrast / batch_scaling.deviation;
  return {.xx = static_cast<float>(cos * mirror_x),
          .xy = static_cast<float>(-sin * mirror_x),
          .x0 = static_cast<float>(shift_x),
          .yx = static_cast<float>(sin * mirror_y),
          .yy = static_cast<float>(cos * mirror_y),
          .y0 = static_cast<float>(shift_y),
          .scale = static_cast<float>(stack.scale * gain),
          .offset = static_cast<float>(stack.offset * gain),
          .outside = static_cast<float>((0.5 * (1 - contrast) - batch_scaling.mean) / batch_scaling.deviation)};
}

std::string mirrored_by(Flip flip, Plane plane) {
  const Flip direction = direction_in_slice(flip, plane);
  if (direction == Flip::none) return "nothing";
  if (plane == Plane::unknown) return direction == Flip::horizontal ? "the columns" : "the rows";
  const Flip axis = anatomical_axis(direction, plane);
  if (axis == Flip::left_right) return "left and right";
  return axis == Flip::front_back ? "front and back" : "head and feet";
}

}  // namespace mri
