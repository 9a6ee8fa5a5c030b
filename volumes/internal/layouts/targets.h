#pragma once

#include "mri/volumes/manifest.h"

namespace mri {

inline constexpr size_t most_classes = 32;

/// The labels that the options name, with the classes that they give them.
std::vector<Target> declared_targets(const DataOptions& options);
/// The reverse: sets `labels` and `classes`.
void declare_targets(const std::vector<Target>& targets, DataOptions& options);

}  // namespace mri
