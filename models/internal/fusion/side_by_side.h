#pragma once

#include <c10/core/Device.h>

#include <functional>

namespace mri {

/// Calls `job` for 0 to count - 1, with this thread's grad mode and fusion. On a CPU each thread takes whole jobs, if
/// there are enough: small operations would leave all threads but one waiting.
void side_by_side(int64_t count, at::Device device, const std::function<void(int64_t)>& job);

}  // namespace mri
