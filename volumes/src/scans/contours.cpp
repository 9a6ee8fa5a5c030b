#include "volumes/src/scans/contours.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace {

constexpr double same_plane_within = 0.1;  // slices
constexpr int64_t max_painted_pixels = int64_t{1} << 32;
constexpr int64_t max_crossings = int64_t{1} << 25;

// Files round their coordinates, and many tools draw right through the centres of voxels.
double snapped(double index) { return std::abs(index - std::round(index)) < 0.02 ? std::round(index) : index; }

using Outline = std::vector<std::array<double, 2>>;

// One slice at a time, by the even-odd rule.
class Canvas {
 public:
  Canvas(int64_t columns, int64_t rows, const std::filesystem::path& file)
      : columns_(columns), rows_(rows), file_(file) {}

  const std::vector<char>& paint(const std::set<Outline>& outlines) {
    spend(columns_ * rows_, 0);
    pixels_.assign(columns_ * rows_, 0);
    crossings_.clear();
    for (const Outline& outline : outlines) {
      for (size_t corner = 0; corner < outline.size(); ++corner)
        trace(outline[corner], outline[(corner + 1) % outline.size()]);
    }
    std::ranges::sort(crossings_);
    for (size_t left = 0; left + 1 < crossings_.size(); left += 2)
      fill(crossings_[left].first, crossings_[left].second, crossings_[left + 1].second);
    return pixels_;
  }

 private:
  void spend(int64_t pixels, int64_t crossings) {
    pixels_left_ -= pixels;
    crossings_left_ -= crossings;
    if (pixels_left_ < 0 || crossings_left_ < 0)
      refuse(file_, "has more or longer contours than the limit. Save it with fewer structures.");
  }

  void fill(int64_t row, double from, double to) {
    const auto within = [&](double column) { return std::clamp<int64_t>(std::llround(column), 0, columns_); };
    const int64_t first = within(std::ceil(from - 1e-6));
    const int64_t count = std::max<int64_t>(within(std::floor(to + 1e-6) + 1) - first, 0);
    spend(count, 0);
    std::fill_n(pixels_.begin() + row * columns_ + first, count, 1);
  }

  void trace(std::array<double, 2> top, std::array<double, 2> bottom) {
    if (top[1] > bottom[1]) std::swap(top, bottom);
    const int64_t last = std::min<int64_t>(std::llround(std::floor(bottom[1])), rows_ - 1);
    for (int64_t row = std::max<int64_t>(std::llround(std::ceil(top[1])), 0); row <= last; ++row) {
      spend(0, 1);
      if (top[1] == bottom[1]) return fill(row, std::min(top[0], bottom[0]), std::max(top[0], bottom[0]));
      const auto height = static_cast<double>(row);
      const double column = top[0] + (bottom[0] - top[0]) * (height - top[1]) / (bottom[1] - top[1]);
      fill(row, column, column);
      // A corner belongs to one of its two edges only, or it would be counted twice.
      if (height < bottom[1]) crossings_.emplace_back(row, column);
    }
  }

  int64_t columns_;
  int64_t rows_;
  const std::filesystem::path& file_;
  std::vector<char> pixels_;
  std::vector<std::pair<int64_t, double>> crossings_;
  int64_t pixels_left_ = max_painted_pixels;
  int64_t crossings_left_ = max_crossings;
};

using Contours = std::vector<std::vector<Contour>>;  // by segment, in the grid's indices

Contours in_indices(Contours contours, const Annotation& annotation) {
  const Affine& affine = annotation.grid.affine;
  for (std::vector<Contour>& own : contours) {
    for (Contour& contour : own) {
      for (Vector3& point : contour) {
        point = in_steps(affine, point - column(affine, 3));
        if (!(length(point) < 1e9)) refuse_damaged(annotation.file, "a point of a contour is impossibly far away");
      }
    }
  }
  return contours;
}

// The axis across which all contours lie flat.
int flat_axis(const Contours& contours, const Annotation& annotation) {
  Vector3 thickest{};
  for (const std::vector<Contour>& own : contours) {
    for (const Contour& contour : own) {
      for (int axis = 0; axis < 3; ++axis) {
        const auto [low, high] = std::ranges::minmax(contour, {}, [&](const Vector3& point) { return point[axis]; });
        thickest[axis] = std::max(thickest[axis], high[axis] - low[axis]);
      }
    }
  }
  const int usual = annotation.grid.likely_slice_axis();
  for (const int axis : {usual, 0, 1, 2}) {
    if (thickest[axis] < 0.5) return axis;
  }
  refuse(annotation.file,
         fmt::format("has contours that are tilted against the scan's slices: one spans {:.3g} mm, or {:.3g} slices. "
                     "Give the series that they were drawn on, or export them as a label map.",
                     thickest[usual] * annotation.grid.spacing()[usual], thickest[usual]));
}

double depth_of(const Contour& contour, int axis) {
  double sum = 0;
  for (const Vector3& point : contour) sum += point[axis];
  return sum / static_cast<double>(contour.size());
}

// The planes that were drawn on, each with the first and the last slice that it stands for.
using Planes = std::map<double, std::pair<int64_t, int64_t>>;

Planes planes_of(const Contours& contours, int axis, Annotation& annotation) {
  std::vector<double> depths;
  for (const std::vector<Contour>& own : contours) {
    for (const Contour& contour : own) depths.push_back(depth_of(contour, axis));
  }
  std::ranges::sort(depths);
  Planes planes;
  double step = std::numeric_limits<double>::infinity();
  double between = 0;
  for (const double depth : depths) {
    const double gap = planes.empty() ? step : depth - planes.rbegin()->first;
    if (gap < same_plane_within) continue;
    step = std::min(step, gap);
    between = std::max(between, std::abs(depth - std::round(depth)));
    planes[depth] = {std::llround(depth), std::llround(depth)};
  }
  const double millimetres = annotation.grid.spacing()[axis];
  if (between > 2 * same_plane_within) {
    // A plane then stands for a slab, but two planes far apart are more likely two findings than a thick slab.
    const double half = (planes.size() > 2 || step < 1 ? step : 1) / 2;
    for (auto& [depth, slices] : planes)
      slices = {std::llround(std::ceil(depth - half)), std::llround(std::ceil(depth + half)) - 1};
    annotation.warnings.push_back(
        fmt::format("{} has contours up to {:.3g} mm off the scan's slices, as if drawn on another series. Each slice "
                    "takes the nearest.",
                    annotation.file.string(), between * millimetres));
  } else if (planes.size() > 2 && step > 1.5) {
    annotation.warnings.push_back(
        fmt::format("{} has contours {:.3g} mm apart, on slices {:.3g} mm apart. The slices between them stay empty.",
                    annotation.file.string(), step * millimetres, millimetres));
  }
  return planes;
}

// A grid that is cut to the scan would hide how much of the drawing lies beyond it.
void check_reach(const Contours& contours, Annotation& annotation) {
  const Grid& grid = annotation.grid;
  const Vector3 spacing = grid.spacing();
  int64_t points = 0;
  int64_t beyond = 0;
  double furthest = 0;
  for (const std::vector<Contour>& own : contours) {
    for (const Contour& contour : own) {
      for (const Vector3& point : contour) {
        Vector3 over{};
        for (int axis = 0; axis < 3; ++axis) {
          const double nearest = std::clamp(point[axis], -0.5, static_cast<double>(grid.shape[axis]) - 0.5);
          // A point on the edge may be rounded to just outside it.
          if (std::abs(point[axis] - nearest) > 0.05) over[axis] = (point[axis] - nearest) * spacing[axis];
        }
        ++points;
        beyond += length(over) > 0 ? 1 : 0;
        furthest = std::max(furthest, length(over));
      }
    }
  }
  if (beyond == 0) return;
  const std::string fault = fmt::format("has {:.3g}% of its contours' points outside the scan, by up to {:.3g} mm.",
                                        100.0 * static_cast<double>(beyond) / static_cast<double>(points), furthest);
  if (annotation.runs == 0) refuse(annotation.file, fault + " Check that it belongs to this scan.");
  annotation.warnings.push_back(annotation.file.string() + " " + fault);
}

}  // namespace

void fill_contours(const std::vector<std::vector<Contour>>& by_segment, Annotation& annotation) {
  const Contours contours = in_indices(by_segment, annotation);
  const std::array<int64_t, 3> shape = annotation.grid.shape;
  const std::array<int64_t, 3> strides{1, shape[0], shape[0] * shape[1]};
  const int axis = flat_axis(contours, annotation);
  const int across = axis == 0 ? 1 : 0;
  const int down = axis == 2 ? 1 : 2;
  const Planes planes = planes_of(contours, axis, annotation);
  Canvas canvas(shape[across], shape[down], annotation.file);
  for (size_t index = 0; index < contours.size(); ++index) {
    // As sets, since a contour that is stored twice is no hole in itself.
    std::map<std::pair<int64_t, int64_t>, std::set<Outline>> by_slab;
    for (const Contour& contour : contours[index]) {
      Outline outline;
      for (const Vector3& point : contour) outline.push_back({snapped(point[across]), snapped(point[down])});
      by_slab[std::prev(planes.upper_bound(depth_of(contour, axis)))->second].insert(std::move(outline));
    }
    Segment& segment = annotation.segments[index];
    for (const auto& [slab, outlines] : by_slab) {
      for (int64_t slice = std::max<int64_t>(slab.first, 0); slice <= std::min(slab.second, shape[axis] - 1); ++slice) {
        const std::vector<char>& pixels = canvas.paint(outlines);
        for (int64_t pixel = 0; pixel < std::ssize(pixels); ++pixel) {
          if (pixels[pixel] == 0) continue;
          annotation.add_voxel(segment, slice * strides[axis] + pixel / shape[across] * strides[down] +
                                            pixel % shape[across] * strides[across]);
        }
      }
    }
    if (segment.runs.empty() && !by_slab.empty()) {
      annotation.warnings.push_back(fmt::format("{} has a structure {:?} that covers no voxel's centre.",
                                                annotation.file.string(), segment.name));
    }
  }
  check_reach(contours, annotation);
}

}  // namespace mri::scans
