#pragma once

#include <cstdint>

namespace mri {

/// The memory that this process could still take: what is free, within the limits of its control groups (Slurm,
/// Docker).
int64_t available_host_bytes();

/// As mri/train/fit.h describes it.
void keep_freed_memory();
/// Undoes that for large blocks, where it was called. The gaps between kept ones can double a process's memory.
void give_back_large_blocks();

/// Hands the heap's unused pages back to the system.
void release_freed_memory();

/// Whether this process may run on just one core of several.
bool is_bound_to_one_core();

bool cpu_has_bf16();
bool nvidia_driver_is_loaded();

}  // namespace mri
