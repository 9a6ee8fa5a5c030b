#pragma once

#include "train/src/candidates/context.h"
#include "train/src/candidates/decoder_training.h"

namespace mri {

/// Fits a SegmentAndMeasure. The encoder sees each exam once for all folds. Each decoder goes without a part of the
/// training patients and segments those for the head, which so learns from masks like the ones that it will meet.
class MeasuredMasks : public Candidate {
 public:
  MeasuredMasks(const RunContext& run, const ModelPlan& plan) : run_(run), plan_(plan) {}

  Fitted fit(const Fold& fold) override;
  NamedTensors shared_weights() override;

  /// For one fold, from a few of its exams.
  struct Seconds {
    double step;                 ///< of all decoders
    double encoding, measuring;  ///< one slice
  };
  Seconds time(const Dataset& part);

 private:
  /// With the first weights, on the device.
  [[nodiscard]] std::shared_ptr<SegmentAndMeasure> new_model() const;
  void encode(const SegmentAndMeasure& model, std::vector<int> exams, Log& log);
  /// By exam, the decoder that goes without it.
  [[nodiscard]] std::map<int, size_t> share_out_masks(const Fold& fold) const;
  void learn_masks(SegmentAndMeasure& model, const std::map<int, size_t>& parts, const Fold& fold) const;
  /// SegmentAndMeasure::stack_features() on the host, by the decoders that have not seen each.
  [[nodiscard]] at::Tensor features_of(const SegmentAndMeasure& model, const std::vector<int>& exams,
                                       const std::map<int, size_t>& parts) const;

  const RunContext& run_;
  const ModelPlan& plan_;
  std::map<int, EncodedExam> exams_;
};

}  // namespace mri
