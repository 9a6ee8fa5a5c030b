#pragma once

// Intensity::Kind::robust: greys that neither hot voxels nor blanked-out surroundings move.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

namespace mri {

/// In a stack's real values.
struct GreyScale {
  double black = 0, white = 1;
  float floor = 0, ceiling = 0;  ///< values are clipped to these
  float background = 0;          ///< what the slices are padded with
};

/// `read` gives each slice of a stack of `shape`. The percentiles become black and white, unless a quantitative map
/// has a `fixed` scale; one that is in another unit than that is an Error.
GreyScale robust_scale(const std::function<const float*(int64_t slice)>& read, const std::array<int64_t, 3>& shape,
                       const std::optional<std::array<double, 2>>& fixed = {});

/// Whether two pairs of black and white could be of maps in one unit. Units differ by a thousand or more.
bool in_same_unit(const std::array<double, 2>& one, const std::array<double, 2>& other);

}  // namespace mri
