#pragma once

#include <optional>

#include "mri/volumes/volume.h"

namespace mri {

/// A copy whose padding has the value that becomes 0. Nothing if it has none, or if that lies among its other values
/// and so cannot distort their scale.
std::optional<Volume> with_padding_filled(const Volume& volume);

}  // namespace mri
