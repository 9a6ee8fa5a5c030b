#include "volumes/src/scans/dicom/placing.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

namespace mri::scans::dicom {
namespace {

std::string name_of(const Image& image) {
  const std::string name = image.slice.file->path.filename();
  return image.slice.file->frames > 1 ? fmt::format("frame {} of {}", image.slice.frame + 1, name) : name;
}

// How far rounding the positions to one or two decimals can move one from the line through the first and the last.
double rounding_error(const std::vector<Vector3>& positions) {
  const auto has_one_decimal = [](const Vector3& position) {
    return std::ranges::all_of(position, [](double x) { return std::abs(x * 10 - std::round(x * 10)) < 1e-6; });
  };
  return std::numbers::sqrt3 * (std::ranges::all_of(positions, has_one_decimal) ? 0.1 : 0.01);
}

std::string describe_gap(const Images& images, const std::vector<Vector3>& positions, const Vector3& normal) {
  std::vector<double> steps;
  for (size_t i = 1; i < positions.size(); ++i) steps.push_back(dot(positions[i] - positions[i - 1], normal));
  const size_t widest = std::ranges::max_element(steps) - steps.begin();
  return fmt::format(
      "has a gap of {:.2f} mm between slices {} and {} ({} and {}, at {:.1f} and {:.1f} mm along the normal), where "
      "others are {:.2f} mm apart. Restore the missing slices, or keep one evenly spaced run.",
      steps[widest], widest + 1, widest + 2, name_of(*images[widest]), name_of(*images[widest + 1]),
      dot(positions[widest], normal), dot(positions[widest + 1], normal), std::ranges::min(steps));
}

// The step from slice to slice, for two or more.
Vector3 fit_step(Stack& stack, const std::vector<Vector3>& positions, const Vector3& normal, double pixel) {
  const auto intervals = static_cast<double>(positions.size() - 1);
  const Vector3 step = (positions.back() - positions.front()) * (1 / intervals);
  const double along = dot(step, normal);
  const double rounding = rounding_error(positions);
  // One missing slice puts another at least a third of a step off.
  const double allowed = std::min(0.25 * along, 0.03 * along + rounding);
  for (size_t i = 1; i + 1 < positions.size() && stack.problem.empty(); ++i) {
    const Vector3 off = positions[i] - positions.front() - step * static_cast<double>(i);
    if (std::abs(dot(off, normal)) > allowed) {
      stack.problem = describe_gap(stack.images, positions, normal);
    } else if (const double aside = length(cross(off, normal));
               aside > 0.25 * pixel + rounding + allowed * length(cross(step, normal)) / along) {
      stack.problem = fmt::format("has slices that are not in line: {} is {:.2f} mm aside. Keep one slab in a folder.",
                                  name_of(*stack.images[i]), aside);
    }
  }
  const Image& first = *stack.images.front();
  if (first.stated_step > 0 && along > 1.9 * std::max(first.stated_step, first.thickness)) {
    stack.warnings.push_back(fmt::format(
        "may have gaps: its slices are {:.2f} mm apart, but its headers say {:.2f} mm.", along, first.stated_step));
  }
  const double drift = length(cross(step, normal));
  if (drift * intervals < 0.05 * pixel) return normal * along;
  if (const double degrees = std::atan2(drift, along) * 180 / std::numbers::pi;
      degrees > 1 && drift * intervals > rounding) {
    stack.warnings.push_back(
        fmt::format("is sheared by {:.1f} degrees, as by a tilted gantry. Its affine keeps the shear.", degrees));
  }
  return step;
}

}  // namespace

Vector3 normal_of(const Image& image) {
  return image.is_placed() ? unit(cross((*image.orientation)[0], (*image.orientation)[1])) : Vector3{};
}

double depth_of(const Image& image, const Vector3& normal) {
  if (image.is_placed()) return dot(*image.position, normal);
  return image.slice.file->frames == 1 ? image.location.value_or(0) : image.slice.frame;
}

Stack place(Images images) {
  const Vector3 normal = normal_of(*images.front());
  std::ranges::stable_sort(images, {}, [&](const Image* image) { return depth_of(*image, normal); });
  Stack stack;
  stack.images = std::move(images);
  const Image& first = *stack.images.front();
  const PixelFile& file = *first.slice.file;
  Grid& grid = stack.grid;
  grid.shape = {file.columns, file.rows, std::ssize(stack.images)};
  grid.slice_axis = 2;
  grid.has_orientation = first.is_placed();
  grid.has_spacing = first.spacing.has_value();

  const auto [across, down] = first.spacing.value_or(std::array{1.0, 1.0});
  const Vector3 up = first.is_placed() ? normal : Vector3{0, 0, 1};
  const double stated = first.stated_step > 0 ? first.stated_step : first.thickness;
  Vector3 step = up * (stated > 1e-3 && stated < 1e4 ? stated : 1);
  std::vector<Vector3> positions;
  for (const Image* image : stack.images) {
    positions.push_back(first.is_placed() ? *image->position : up * depth_of(*image, normal));
  }
  if (positions.size() > 1 && (first.is_placed() || file.frames == 1)) {
    step = fit_step(stack, positions, up, std::min(across, down));
  }

  if (first.is_placed()) {
    const auto& [row_way, column_way] = *first.orientation;
    grid.affine = affine_from({swap_ras_lps(row_way * across), swap_ras_lps(column_way * down), swap_ras_lps(step),
                               swap_ras_lps(positions.front())});
  } else {
    grid.affine = diagonal_affine({across, down, length(step)});
    stack.warnings.push_back(fmt::format("lacks a position or an orientation, so its orientation is unknown{}.",
                                         positions.size() == 1 ? ""
                                         : file.frames > 1     ? " and its frames stay in their stored order"
                                                               : " and SliceLocation gives its order"));
  }
  if (!grid.has_spacing) stack.warnings.emplace_back("gives no pixel spacing.");
  if (!is_usable(grid.affine)) {
    grid.affine = Grid().affine;
    if (stack.problem.empty()) stack.problem = "has positions that form no stack. Keep one slab in a folder.";
  }
  return stack;
}

}  // namespace mri::scans::dicom
