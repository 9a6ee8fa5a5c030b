#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace mri::testing {

/// An accelerator that lives in host memory. Like a GPU it refuses a host tensor in one of its operations. It proves
/// placement and the absence of read-backs, and says nothing about streams, graphs or speed.
inline const c10::Device stand_in(c10::DeviceType::PrivateUse1, 0);

/// How often so far a real device would have made the host wait for a value.
int64_t read_backs();
/// How many values of tensors have been copied to the host so far.
int64_t values_copied_back();

}  // namespace mri::testing
