#include "volumes/internal/prepare/prepared.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "mri/base/error.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/src/prepare/intensity.h"
#include "volumes/src/prepare/orientation.h"
#include "volumes/src/prepare/padding.h"
#include "volumes/src/prepare/resample.h"
#include "volumes/src/prepare/robust_greys.h"

namespace mri {
namespace {

// Reads a volume's slices as real values, facing our way.
class SliceReader {
 public:
  SliceReader(const Volume& volume, const Orientation& orientation) : volume_(volume) {
    for (size_t role = 0; role < 3; ++role) {
      const int axis = orientation.axes[role];
      shape_[role] = volume.grid.shape.at(axis);
      strides_[role] = volume.strides().at(axis);
      if (!orientation.reversed[role]) continue;
      origin_ += (shape_[role] - 1) * strides_[role];
      strides_[role] = -strides_[role];
    }
    if (volume.rescales.size() > 1 && orientation.axes[2] != 2) rescaled_ = volume.values();
    slice_.resize(shape_[0] * shape_[1]);
  }

  [[nodiscard]] const std::array<int64_t, 3>& shape() const { return shape_; }

  // It lasts until the next call, and may be changed.
  float* read(int64_t slice) {
    const int64_t first = origin_ + slice * strides_[2];
    if (!rescaled_.empty()) {
      gather(rescaled_.data() + first);
      return slice_.data();
    }
    std::visit([&](const auto& voxels) { gather(voxels.data() + first); }, volume_.voxels);
    if (!volume_.rescales.empty()) {
      const int64_t stored_slice = strides_[2] < 0 ? shape_[2] - 1 - slice : slice;
      const Rescale rescale = volume_.rescales.at(volume_.rescales.size() == 1 ? 0 : stored_slice);
      for (float& value : slice_) value = static_cast<float>(value * rescale.slope + rescale.intercept);
    }
    return slice_.data();
  }

 private:
  template <class Stored>
  void gather(const Stored* first) {
    const int64_t columns = shape_[0];
    const int64_t step = strides_[0];
    for (int64_t row = 0; row < shape_[1]; ++row) {
      const Stored* line = first + row * strides_[1];
      float* out = slice_.data() + row * columns;
      for (int64_t column = 0; column < columns; ++column) out[column] = line[column * step];
    }
  }

  const Volume& volume_;
  std::array<int64_t, 3> shape_{};
  std::array<int64_t, 3> strides_{};
  int64_t origin_ = 0;
  std::vector<float> rescaled_;  // only where the rescale changes within a slice
  std::vector<float> slice_;
};

// NIfTI holds a spacing as a float and DICOM as a decimal. Rounding makes the same scan resample the same from both.
double rounded(double spacing) {
  if (!(spacing >= 1e-6 && spacing <= 1e6))
    throw Error(fmt::format("Its pixels are {} mm wide, which cannot be.", spacing));
  const double unit = std::pow(10.0, std::floor(std::log10(spacing)) - 4);
  // The tipping point lies off the half, where a decimal with one digit more would sit exactly.
  return std::floor(spacing / unit + 0.45) * unit;
}

// The width of an output pixel, in the units of `spacing`.
double pixel_width(const std::array<int64_t, 3>& shape, const std::array<double, 2>& spacing, bool millimetres,
                   const PrepareOptions& options) {
  if (options.spacing && millimetres) return *options.spacing;
  if (options.spacing ? options.fit != Fit::common : options.fit == Fit::crop) return std::min(spacing[0], spacing[1]);
  return std::max(static_cast<double>(shape[0]) * spacing[0], static_cast<double>(shape[1]) * spacing[1]) /
         options.size;
}

int choose_slice_axis(const Grid& grid, const PrepareOptions& options, std::vector<std::string>& warnings) {
  const int usual = options.slice_axis.value_or(grid.likely_slice_axis());
  if (options.slice_plane == Plane::unknown) return usual;
  for (const int axis : {usual, 0, 1, 2}) {
    if (grid.plane(axis) != options.slice_plane) continue;
    if (grid.spacing().at(usual) > 2 * grid.spacing().at(axis))
      warnings.emplace_back("--slice-plane cuts across its thick slices, which blurs them in one direction.");
    return axis;
  }
  warnings.emplace_back("--slice-plane does not apply to it, since its orientation is unknown or too oblique.");
  return usual;
}

void mirror_if_left(Orientation& orientation, BodySide side, std::vector<std::string>& warnings) {
  if (side == BodySide::unknown)
    warnings.emplace_back("--mirror-left leaves it as it is, since it has no DICOM laterality.");
  if (side != BodySide::left) return;
  if (orientation.plane == Plane::unknown) {
    warnings.emplace_back("--mirror-left leaves it as it is, since its orientation is unknown or too oblique.");
    return;
  }
  bool& reversed = orientation.reversed.at(orientation.plane == Plane::sagittal ? 2 : 0);
  reversed = !reversed;
}

// Along each role's axis, as that is turned.
std::array<std::optional<double>, 2> centre_indices(const Grid& grid, const Orientation& orientation,
                                                    const std::optional<Point>& centre) {
  if (!centre) return {};
  const Point index = index_of(grid, *centre);
  std::array<std::optional<double>, 2> turned;
  for (size_t role = 0; role < 2; ++role) {
    const int axis = orientation.axes[role];
    turned[role] =
        orientation.reversed[role] ? static_cast<double>(grid.shape.at(axis) - 1) - index.at(axis) : index.at(axis);
  }
  return turned;
}

Affine transform_to_source(const Grid& grid, const Orientation& orientation, const AxisResampler& columns,
                           const AxisResampler& rows) {
  const std::array steps{columns.step(), rows.step(), 1.0};
  const std::array starts{columns.start() - columns.margin() * steps[0], rows.start() - rows.margin() * steps[1], 0.0};
  Affine affine{};
  for (size_t role = 0; role < 3; ++role) {
    const int axis = orientation.axes[role];
    const bool reversed = orientation.reversed[role];
    affine.at(axis)[role] = reversed ? -steps[role] : steps[role];
    affine.at(axis)[3] = reversed ? static_cast<double>(grid.shape.at(axis) - 1) - starts[role] : starts[role];
  }
  return affine;
}

double longer_side(const Grid& grid, const Orientation& orientation) {
  const auto side = [&](size_t role) {
    const int axis = orientation.axes.at(role);
    return static_cast<double>(grid.shape.at(axis)) * rounded(grid.spacing().at(axis));
  };
  return std::max(side(0), side(1));
}

void remark_on_spacing(const Grid& grid, const Orientation& orientation, const PrepareOptions& options,
                       PreparedStack& stack) {
  // Less than this only trims the air around a body.
  constexpr double most_of_field = 1.25;
  if (!options.spacing) return;
  const double field = *options.spacing * options.size;
  if (options.fit != Fit::common) {
    if (!grid.has_spacing)
      stack.warnings.emplace_back("The file gives no pixel size, so its pixels are taken to have --spacing already.");
  } else if (!grid.has_spacing) {
    stack.notes.emplace_back("The file gives no pixel size, so it is scaled to fit, unlike the scans that give one.");
  } else if (longer_side(grid, orientation) > most_of_field * field) {
    stack.warnings.push_back(
        fmt::format("It is much wider than the training scans, so the network sees only its middle {:.0f} mm.", field));
  }
}

std::optional<GreyScale> robust_scale_for(SliceReader& reader, const Intensity& intensity, const std::string& series) {
  if (intensity.kind != Intensity::Kind::robust && intensity.kind != Intensity::Kind::automatic) return std::nullopt;
  const auto map = intensity.maps.find(series);
  return robust_scale([&](int64_t slice) { return reader.read(slice); }, reader.shape(),
                      map == intensity.maps.end() ? std::nullopt : std::optional(map->second));
}

// Clipping comes first, or a hot voxel would spread to its neighbours.
std::vector<float> resampled(SliceReader& reader, const AxisResampler& columns, const AxisResampler& rows,
                             const std::optional<GreyScale>& greys) {
  const std::array<int64_t, 3>& shape = reader.shape();
  std::vector<float> values(shape[2] * rows.count() * columns.count());
  std::vector<float> line(shape[0]);
  float* out = values.data();
  for (int64_t index = 0; index < shape[2]; ++index) {
    float* slice = reader.read(index);
    if (greys) {
      const float floor = greys->floor, ceiling = greys->ceiling;
      for (float& value : std::span(slice, shape[0] * shape[1])) value = std::min(std::max(value, floor), ceiling);
    }
    for (int row = 0; row < rows.count(); ++row, out += columns.count()) {
      rows.down(slice, row, line);
      columns.across(line.data(), out);
    }
  }
  return values;
}

template <class Stored>
std::string padded(const Levels& levels, int background, const AxisResampler& columns, const AxisResampler& rows,
                   int64_t depth, int size) {
  std::string bytes(depth * size * size * sizeof(Stored), '\0');
  std::vector<Stored> slice(static_cast<size_t>(size) * size, static_cast<Stored>(background));
  const int16_t* next = levels.stored.data();
  for (int64_t index = 0; index < depth; ++index) {
    for (int64_t row = 0; row < rows.count(); ++row, next += columns.count()) {
      std::copy_n(next, columns.count(), &slice[(row + rows.margin()) * size + columns.margin()]);
    }
    std::memcpy(&bytes[index * slice.size() * sizeof(Stored)], slice.data(), slice.size() * sizeof(Stored));
  }
  return bytes;
}

}  // namespace

std::optional<double> side_in_mm(const Grid& grid, const PrepareOptions& options) {
  if (!grid.has_spacing) return std::nullopt;
  std::vector<std::string> warnings;
  return longer_side(grid, orient(grid, choose_slice_axis(grid, options, warnings)));
}

std::array<double, 2> robust_black_and_white(const Volume& volume) {
  if (const std::optional<Volume> filled = with_padding_filled(volume)) return robust_black_and_white(*filled);
  if (volume.grid.voxel_count() == 0) throw Error("It has no voxels.");
  SliceReader reader(volume, orient(volume.grid, volume.grid.likely_slice_axis()));
  const GreyScale greys = robust_scale([&](int64_t slice) { return reader.read(slice); }, reader.shape());
  return {greys.black, greys.white};
}

PreparedStack prepare(const Volume& volume, const PrepareOptions& options, const std::optional<Point>& centre,
                      const std::string& series) {
  if (const std::optional<Volume> filled = with_padding_filled(volume))
    return prepare(*filled, options, centre, series);
  const Grid& grid = volume.grid;
  PreparedStack stack{.size = options.size, .provenance = {grid}};
  Orientation orientation = orient(grid, choose_slice_axis(grid, options, stack.warnings));
  if (options.mirror_left) mirror_if_left(orientation, volume.side, stack.warnings);
  stack.plane = orientation.plane;
  std::array<int64_t, 3>& shape = stack.provenance.shape;
  for (size_t role = 0; role < 3; ++role) {
    shape[role] = grid.shape.at(orientation.axes[role]);
    if (grid.has_spacing) stack.provenance.spacing[role] = grid.spacing().at(orientation.axes[role]);
  }
  if (grid.voxel_count() == 0) throw Error("It has no voxels.");
  if (shape[2] * options.size * options.size > max_prepared_voxels) {
    throw Error(fmt::format(
        "Its {} slices of {} pixels a side exceed the limit of {} voxels. Lower --size, or check --slice-axis.",
        shape[2], options.size, max_prepared_voxels));
  }
  stack.depth = static_cast<int>(shape[2]);
  remark_on_spacing(grid, orientation, options, stack);

  const std::array spacing{rounded(grid.spacing().at(orientation.axes[0])),
                           rounded(grid.spacing().at(orientation.axes[1]))};
  const double pixel = pixel_width(shape, spacing, grid.has_spacing, options);
  const auto [column, middle_row] = centre_indices(grid, orientation, centre);
  const AxisResampler columns(shape[0], pixel / spacing[0], options.size, column);
  const AxisResampler rows(shape[1], pixel / spacing[1], options.size, middle_row);
  stack.provenance.to_source = transform_to_source(grid, orientation, columns, rows);

  SliceReader reader(volume, orientation);
  const std::optional<GreyScale> greys = robust_scale_for(reader, options.intensity, series);
  std::vector<float> values = resampled(reader, columns, rows, greys);
  if (const Intensity& window = options.intensity; window.kind == Intensity::Kind::window) {
    for (float& value : values) value = static_cast<float>(std::clamp<double>(value, window.low, window.high));
  }
  const Levels levels = to_levels(values);
  stack.bytes_per_voxel = levels.fits_a_byte ? 1 : 2;
  const int background = greys ? levels.nearest_to(greys->background) : levels.low;
  stack.voxels = levels.fits_a_byte ? padded<uint8_t>(levels, background, columns, rows, shape[2], options.size)
                                    : padded<int16_t>(levels, background, columns, rows, shape[2], options.size);
  const auto [black, white] = black_and_white(
      levels, greys ? Intensity{Intensity::Kind::window, greys->black, greys->white} : options.intensity);
  stack.scale = 1.0F / static_cast<float>(white - black);
  stack.offset = -static_cast<float>(black) * stack.scale;
  if (levels.blank && options.intensity.kind == Intensity::Kind::window)
    stack.warnings.emplace_back("Within the window of --intensity, all its voxels are alike.");
  stack.blank = levels.blank;
  if (levels.coarse && !greys)
    stack.warnings.emplace_back("All but a few of its voxels lie within a thousandth of its range of values.");
  return stack;
}

}  // namespace mri
