#pragma once

#include <ATen/core/Tensor.h>

namespace mri {

/// What a head sees of an exam's masks. From each class's ml, [exams, series, classes] with NaN for a stack without a
/// mask, to [exams, any]: those amounts, each series' total, and each amount's share of a pair within one series or
/// one class. With many classes, it is their shares of the total instead.
at::Tensor measurements_of(const at::Tensor& ml);

}  // namespace mri
