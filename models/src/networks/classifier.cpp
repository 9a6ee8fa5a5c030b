#include "mri/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>

#include <cmath>

#include "models/internal/encoders/registry.h"
#include "models/internal/layers/pooling.h"
#include "mri/base/error.h"

namespace mri {
namespace {

constexpr int64_t attention_width = 64;

// Each class against the rest: [slots, classes] in and out.
at::Tensor log_odds(const at::Tensor& scores) {
  const at::Tensor place = at::arange(scores.size(1), scores.options());
  return scores - scores.unsqueeze(1).masked_fill(place == place.unsqueeze(1), -INFINITY).logsumexp(2);
}

}  // namespace

struct Classifier::Head : Linear {
  Head(int64_t series, int64_t width, int64_t labels, bool attends, at::Generator& generator)
      // Pooled features are all positive, so a head of the usual scale would start with confident, arbitrary logits.
      : Linear(series * width, labels, generator, 0.1) {
    if (!attends) return;
    content = register_module("content", std::make_shared<Linear>(width, attention_width, generator));
    gate = register_module("gate", std::make_shared<Linear>(width, attention_width, generator));
    score = register_module("score", std::make_shared<Linear>(attention_width, labels, generator));
  }

  // The head is linear, so it can be applied before the slices are weighed. No label then needs features of its own.
  [[nodiscard]] at::Tensor attend(const at::Tensor& features, const Batch& batch) const {
    const int64_t labels = weight.size(0);
    const int64_t series = weight.size(1) / features.size(1);
    const at::Tensor shares = softmax_within_stacks((*score)((*content)(features).tanh() * (*gate)(features).sigmoid()),
                                                    batch.owners, batch.depths);
    const at::Tensor own_series = batch.owners.remainder(series).view({-1, 1, 1}).expand({-1, labels, 1});
    const at::Tensor votes = at::linear(features, weight.view({labels * series, -1}))
                                 .view({-1, labels, series})
                                 .gather(2, own_series)
                                 .squeeze(2);
    return sum_by_stack(shares * votes, batch.owners, batch.depths).view({-1, series, labels}).sum(1) + bias;
  }

  std::shared_ptr<Linear> content, gate, score;
};

Classifier::Classifier(const ModelOptions& options, int64_t series, std::vector<Target> targets, uint64_t seed)
    : options_(options), targets_(std::move(targets)) {
  if (options.spatial_pooling == Pooling::attention) throw Error("Attention pools over slices, not within one.");
  at::Generator generator = at::detail::createCPUGenerator(seed);
  encoder_ = register_module("encoder", make_encoder(options, generator));
  head_ = register_module("head", std::make_shared<Head>(series, encoder_->width(), std::ssize(labels_of(targets_)),
                                                         options.pooling == Pooling::attention, generator));
  if (!options.freeze_encoder) return;
  for (const at::Tensor& parameter : encoder_->parameters()) parameter.set_requires_grad(false);
  encoder_->eval();
}

void Classifier::train(bool on) {
  Model::train(on);
  if (options_.freeze_encoder) encoder_->eval();
}

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor Classifier::pool_within_slices(const at::Tensor& maps) const {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor pixels = maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat);
  return options_.spatial_pooling == Pooling::max ? std::get<0>(pixels.max(1)) : pixels.mean(1);
}

at::Tensor Classifier::encode(const Batch& batch) {
  const at::Tensor& slices = batch.slices;
  if (slices.dim() == 2) return slices;  // LoaderOptions::features
  if (!slices.is_cpu() || encoder_->is_training() || encoder_->mixes_slices())
    return pool_within_slices(encoder_->forward(slices, batch.owners));
  const int64_t piece = slices_a_piece(slices);
  std::vector<at::Tensor> features;
  for (int64_t first = 0; first < slices.size(0); first += piece) {
    features.push_back(pool_within_slices(
        encoder_->forward(slices.slice(0, first, first + piece), batch.owners.slice(0, first, first + piece))));
  }
  return at::cat(features);
}

at::Tensor Classifier::decide(const at::Tensor& features, const Batch& batch) const {
  const auto pool = options_.pooling == Pooling::max ? max_by_stack : mean_by_stack;
  at::Tensor scores = options_.pooling == Pooling::attention
                          ? head_->attend(features, batch)
                          : (*head_)(pool(features, batch.owners, batch.depths).reshape({batch.weights.size(0), -1}));
  if (std::ssize(targets_) == scores.size(1)) return scores;
  std::vector<at::Tensor> logits;
  int64_t first = 0;
  for (const Target& target : targets_) {
    const at::Tensor own = scores.narrow(1, first, std::max<int64_t>(1, std::ssize(target.classes)));
    logits.push_back(target.classes.empty() ? own : log_odds(own));
    first += own.size(1);
  }
  return at::cat(logits, 1);
}

at::Tensor Classifier::forward(const Batch& batch) {
  // Blank slices never reach the encoder, and so never enter BatchNorm's statistics.
  const Batch real = without_blanks(batch);
  return decide(encode(real), real);
}

}  // namespace mri
