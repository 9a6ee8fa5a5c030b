#pragma once

#include <cstdint>

namespace mri {

/// The memory that this process could still take: what is free, within the limits of its control groups (Slurm,
/// Docker).
int64_t available_host_bytes();

bool cpu_has_bf16();
bool nvidia_driver_is_loaded();

}  // namespace mri
