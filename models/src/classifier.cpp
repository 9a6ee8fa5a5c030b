#include "mri/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

#include <cmath>
#include <limits>

#include "models/src/encoders.h"

namespace mri {
namespace {

// Input pixels that a CPU thread evaluates at a time, so that each layer finds the last one's output in the cache.
constexpr int64_t piece_pixels = int64_t{4} * 224 * 224;

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor pool_within_slices(const at::Tensor& maps, Pooling pooling) {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor pixels = maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat);
  return pooling == Pooling::max ? std::get<0>(pixels.max(1)) : pixels.mean(1);
}

at::Tensor pool_over_slices(const at::Tensor& features, const at::Tensor& owners, const at::Tensor& depths,
                            Pooling pooling) {
  const int64_t stacks = depths.size(0);
  const at::Tensor depth = depths.unsqueeze(1);
  // The last row gathers filler, and is dropped.
  const std::array<int64_t, 2> shape = {stacks + 1, features.size(1)};
  if (pooling == Pooling::mean) {
    return at::zeros(shape, features.options()).index_add(0, owners, features).narrow(0, 0, stacks) /
           depth.clamp_min(1);
  }
  // Starting from 0 would make the start tie with a feature of 0, and take a share of its gradient.
  const at::Tensor lowest = at::full(shape, std::numeric_limits<float>::lowest(), features.options());
  const at::Tensor highest = lowest.scatter_reduce(0, owners.unsqueeze(1).expand_as(features), features, "amax");
  return highest.narrow(0, 0, stacks).masked_fill(depth == 0, 0);
}

}  // namespace

Classifier::Classifier(const ModelOptions& options, int64_t series, int64_t labels, uint64_t seed) : options_(options) {
  at::Generator generator = at::detail::createCPUGenerator(seed);
  encoder_ = register_module("encoder", make_encoder(options, generator));
  const int64_t width = series * encoder_->width();
  // Pooled features are all positive, so a head of the usual scale would start with confident, arbitrary logits.
  const double bound = 0.1 / std::sqrt(static_cast<double>(width));
  const auto head = register_module("head", std::make_shared<Module>());
  head_weight_ = head->register_parameter("weight", at::empty({labels, width}).uniform_(-bound, bound, generator));
  head_bias_ = head->register_parameter("bias", at::zeros({labels}));
}

at::Tensor Classifier::encode(const at::Tensor& slices) {
  int64_t piece = slices.size(0);
  if (slices.is_cpu() && !is_training()) {
    piece = at::get_num_threads() * std::max<int64_t>(1, piece_pixels / (slices.size(2) * slices.size(3)));
  }
  std::vector<at::Tensor> features;
  for (const at::Tensor& part : slices.split(piece)) {
    features.push_back(pool_within_slices(encoder_->forward(part), options_.spatial_pooling));
  }
  return features.size() == 1 ? features.front() : at::cat(features);
}

at::Tensor Classifier::forward(const Batch& batch) {
  at::Tensor slices = batch.slices;
  at::Tensor owners = batch.owners;
  // Blank slices never reach the encoder, and so never enter BatchNorm's statistics.
  if (batch.unpadded.defined()) {
    slices = slices.permute({0, 2, 3, 1}).index_select(0, batch.unpadded).permute({0, 3, 1, 2});
    owners = owners.index_select(0, batch.unpadded);
  }
  const at::Tensor stacks = pool_over_slices(encode(slices), owners, batch.depths, options_.pooling);
  return at::linear(stacks.reshape({batch.weights.size(0), -1}), head_weight_, head_bias_);
}

}  // namespace mri
