#pragma once

#include "mri/volumes/manifest.h"

namespace mri {

inline constexpr size_t most_classes = 32;

/// The labels that the options name, with the classes that they give them.
std::vector<Target> declared_targets(const DataOptions& options);
/// The reverse: sets `labels`, `ordinal` and `classes`.
void declare_targets(const std::vector<Target>& targets, DataOptions& options);

/// Whether one of labels_of(targets) is a class of an ordered target.
bool is_grade(const std::vector<Target>& targets, size_t label);

}  // namespace mri
