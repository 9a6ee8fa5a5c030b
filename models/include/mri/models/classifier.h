#pragma once

#include <memory>
#include <vector>

#include "mri/models/description.h"
#include "mri/models/encoder.h"
#include "mri/models/model.h"
#include "mri/models/model_options.h"
#include "mri/volumes/manifest.h"

namespace mri {

struct Aggregator;
struct Linear;
class OutputLayer;
enum class Sidedness;

/// One encoder for all slices, pooling within and over slices, and a linear head on the series side by side.
class Classifier : public Model {
 public:
  /// The first weights depend on `seed` alone.
  Classifier(const ModelOptions& options, int64_t series, const std::vector<Target>& targets, uint64_t seed);
  Classifier(const ModelDescription& description, const BuildOptions& options);

  /// [slots, labels], and after them the outputs of any outcomes. A class's logit is the log-odds of its softmax share,
  /// so its sigmoid is its probability.
  at::Tensor forward(const Batch& batch) override;
  Outputs outputs(const Batch& batch) override;
  Outputs outputs_sharing(const Batch& batch, std::any& shared) override;
  void train(bool on = true) override;

  /// The stages of forward(), for a batch without blanks: [slices, width] features, and logits from them.
  at::Tensor encode(const Batch& batch);
  [[nodiscard]] at::Tensor maps_of(const at::Tensor& slices, const at::Tensor& owners) const;
  [[nodiscard]] at::Tensor pool_within_slices(const at::Tensor& maps) const;
  [[nodiscard]] at::Tensor decide(const at::Tensor& features, const Batch& batch) const;

  [[nodiscard]] Encoder& encoder() const { return *encoder_; }
  [[nodiscard]] Aggregator& head() const { return *head_; }

  /// Where the spatial pooling "focal" looks in each slice, which depends on its whole exam. Both are undefined for
  /// any other pooling.
  struct Focus {
    at::Tensor weights, measures;

    [[nodiscard]] Focus of_slices(int64_t first, int64_t end) const;
  };
  [[nodiscard]] Focus focus(const Batch& batch) const;

  struct Encoding {
    at::Tensor maps, features;
  };
  /// maps_of() and pool_within_slices() at once, which the spatial pooling "layout" needs. Any `gains` are the
  /// Encoder's.
  [[nodiscard]] Encoding encode_slices(const at::Tensor& slices, const at::Tensor& owners, const at::Tensor& gains,
                                       const Focus& focus = {}) const;
  /// What the head makes of the features, before covariates and slice labels have their say.
  [[nodiscard]] at::Tensor scores_of(const at::Tensor& features, const Batch& batch) const;

  struct FeatureRange {
    int64_t first, count;
    Sidedness sidedness;
  };
  /// The features that head() sees, kind by kind. Any focal ones follow those, and have a linear layer of their own.
  [[nodiscard]] const std::vector<FeatureRange>& feature_kinds() const { return kinds_; }
  [[nodiscard]] int64_t head_feature_count() const { return kinds_.back().first + kinds_.back().count; }
  [[nodiscard]] int64_t feature_count() const { return head_feature_count() + focal_count_; }

 private:
  [[nodiscard]] Outputs outputs_from(const at::Tensor& features, const Batch& batch) const;

  std::shared_ptr<const ModelDescription> description_;
  bool freeze_encoder_;
  double dropout_, drop_path_;
  std::vector<FeatureRange> kinds_;
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Aggregator> head_;
  int64_t focal_count_ = 0;
  at::Tensor focal_weight_;    // [scores, series * focal features]
  at::Tensor missing_scores_;  // [series, scores]
  std::shared_ptr<Linear> slice_head_;
  std::shared_ptr<OutputLayer> output_layer_;
};

}  // namespace mri
