#pragma once

#include "models/internal/networks/description.h"
#include "mri/models/classifier.h"

namespace mri {

/// A classifier whose scores gain those of others, which have finished learning. Their features follow its own.
class Blend : public Classifier {
 public:
  Blend(const ModelDescription& description, const BuildOptions& options);

  void train(bool on) override;
  [[nodiscard]] Seen look_at(const at::Tensor& slices, const at::Tensor& owners,
                             const at::Tensor& gains) const override;
  [[nodiscard]] at::Tensor scores_of(const at::Tensor& features, const Batch& batch) const override;
  [[nodiscard]] int64_t feature_count() const override;

  /// Of one of the others, from all features.
  [[nodiscard]] at::Tensor tuned_scores(size_t member, const at::Tensor& features, const Batch& batch) const;

  std::vector<std::shared_ptr<Classifier>> tuned;
  at::Tensor tuned_weight;  ///< [scores], for the mean of theirs
};

}  // namespace mri
