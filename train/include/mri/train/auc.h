#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

namespace mri {

/// The exact area under the ROC curve for each of several labels, with half credit for ties. All stays on the device
/// until value().
class AucMeter {
 public:
  /// `capacity` is the most exams that will be added between two resets.
  AucMeter(int64_t capacity, int64_t labels, at::Device device);

  /// Both are [exams, labels]. Labels count as is_positive() and is_negative() say.
  void add(const at::Tensor& logits, const at::Tensor& labels);
  /// By label, in one read-back. Empty where a class is absent or a logit is NaN.
  [[nodiscard]] std::vector<std::optional<double>> value() const;
  void reset() { count_ = 0; }

 private:
  at::Tensor logits_;
  at::Tensor labels_;
  int64_t count_ = 0;
};

}  // namespace mri
