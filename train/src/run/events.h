#pragma once

// Records of a TensorBoard event file. They are empty in a build without MRI_WITH_TENSORBOARD.

#include <string>
#include <vector>

namespace mri {

std::string first_event();
std::string scalar_event(double time, int step, const std::vector<std::pair<std::string, float>>& scalars);

}  // namespace mri
