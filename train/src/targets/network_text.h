#pragma once

#include "mri/train/options.h"

namespace mri {

/// For the paragraph of methods: how the network gets from slices to the targets.
std::string describe_network(const FitOptions& options);

}  // namespace mri
