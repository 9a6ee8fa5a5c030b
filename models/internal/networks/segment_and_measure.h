#pragma once

#include "models/internal/networks/mask_decoder.h"
#include "models/internal/networks/output_layer.h"
#include "mri/models/classifier.h"
#include "mri/models/linear.h"

namespace mri {

/// A frozen encoder, decoders that segment its maps, and a linear head on the whole slices' features and on measures of
/// the predicted masks. The steps of outputs() are public, since fitting keeps what each gives.
class SegmentAndMeasure : public Model {
 public:
  SegmentAndMeasure(const ModelDescription& description, const BuildOptions& options);

  at::Tensor forward(const Batch& batch) override { return outputs(batch).logits; }
  Outputs outputs(const Batch& batch) override {
    std::any unshared;
    return outputs_sharing(batch, unshared);
  }
  Outputs outputs_sharing(const Batch& batch, std::any& shared) override;
  /// The encoder stays in evaluation, and nothing else has a mode.
  void train(bool /*on*/ = true) override { Model::train(false); }
  [[nodiscard]] int64_t slices_in_view() const override { return std::ssize(description_.widths); }

  struct Encoded {
    FrozenMaps maps;
    at::Tensor layout;  ///< [stacks, any], as the aggregator "layout" pools each channel's features
  };
  /// For a batch without blanks.
  [[nodiscard]] Encoded encode(const Batch& batch) const;
  /// The mean of the decoders'.
  [[nodiscard]] at::Tensor mask_logits(const FrozenMaps& maps, const at::Tensor& owners) const;
  /// [slots, series, any]: the layout, and then mask_features(). NaN for a missing series.
  [[nodiscard]] at::Tensor stack_features(const Encoded& encoded, const at::Tensor& logits, const Batch& batch,
                                          int64_t size) const;
  /// From the training exams' stack_features(). `has_masks` is 1 for each series whose masks were learned.
  void set_scaling(const at::Tensor& features, const at::Tensor& has_masks);
  /// [slots, inputs] of the head.
  [[nodiscard]] at::Tensor design_of(const at::Tensor& features) const;

  /// Where things lie in the design.
  struct Places {
    at::Tensor layout;                 ///< [series or channels, poolings, features of a slice]
    std::vector<at::Tensor> of_masks;  ///< each [series, any]: their place, and each map within each region
    at::Tensor sizes, steps;  ///< of volumes and shapes: [sizes], and [steps, sizes] for smooth steps along each
    int64_t volumes;          ///< how many of the sizes, from the first, are volumes and their shares
  };
  [[nodiscard]] Places places() const;

  std::shared_ptr<Encoder> encoder;
  std::vector<std::shared_ptr<MaskDecoder>> decoders;
  std::shared_ptr<Linear> head;

 private:
  /// Less the training exams' mean, and 0 for a missing series.
  [[nodiscard]] at::Tensor centred(const at::Tensor& features) const;
  [[nodiscard]] at::Tensor sizes_of(const at::Tensor& centred) const;

  ModelDescription description_;
  std::vector<int64_t> map_widths_;
  int64_t layout_width_;
  at::Tensor mean_, has_masks_, size_mean_, size_gain_;
  std::shared_ptr<OutputLayer> output_layer_;
};

}  // namespace mri
