#pragma once

// Between libtorch's tensors and those of files.

#include <ATen/core/Tensor.h>

#include "base/internal/safetensors.h"
#include "device/internal/memory.h"

namespace mri {

/// On the CPU. They share the stored bytes.
NamedTensors to_torch(const StoredTensors& tensors);
/// From any device and layout.
StoredTensors to_stored(const NamedTensors& tensors);

}  // namespace mri
