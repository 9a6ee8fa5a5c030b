#pragma once

#include <functional>
#include <map>
#include <string>

namespace at {
class Tensor;
}

namespace mri {

struct Batch;  // mri/batching/batch.h

/// From a model's logits to the loss, summed over the batch's exams. Labels are NaN where unknown and in empty slots.
using Loss = std::function<at::Tensor(const at::Tensor& logits, const Batch& batch)>;

/// A figure for a whole pass, from [exams, labels] logits and labels on the device. For classification only.
using Metric = std::function<double(const at::Tensor& logits, const at::Tensor& labels)>;

/// Changes a training batch on its device, after the built-in augmentation. libtorch's random numbers are seeded for
/// each step, so a run that draws from them still repeats and resumes.
using Augmentation = std::function<void(Batch& batch)>;

/// A program's own parts of a run; each may be left empty. An encoder goes in ModelOptions::custom_encoder.
struct Extensions {
  Loss loss = {};
  std::map<std::string, Metric> metrics = {};  ///< they appear in metrics.jsonl as train_<name> and valid_<name>
  Augmentation augmentation = {};
  /// Asked after each update. Once it says yes, the run saves a checkpoint and throws Stopped.
  std::function<bool()> should_stop = {};
};

}  // namespace mri
