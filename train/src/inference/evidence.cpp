#include "train/src/inference/evidence.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "models/internal/networks/blend.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

constexpr double tiny = 1e-30;

at::Tensor to_peak_of_one(const at::Tensor& pictures) {
  return pictures / pictures.amax({1, 2}, /*keepdim=*/true).clamp_min(tiny);
}

// Twice a box, which is near enough a Gaussian. [n, channels, size, size] in and out.
at::Tensor blurred(const at::Tensor& pictures, int64_t radius) {
  const auto box = [&](const at::Tensor& sharp) {
    const at::Tensor along =
        at::avg_pool2d(sharp, {1, 2 * radius + 1}, 1, {0, radius}, false, /*count_include_pad=*/false);
    return at::avg_pool2d(along, {2 * radius + 1, 1}, 1, {radius, 0}, false, /*count_include_pad=*/false);
  };
  return box(box(pictures));
}

// Plain upsampling takes cells to tile the slice. A strided network's are up to half a cell off that.
at::Tensor cells_to_pixels(const at::Tensor& cells, const Encoder& encoder, int64_t size) {
  const auto side = static_cast<double>(cells.size(1));
  const double tile = static_cast<double>(size) / side;
  const auto [first, stride] = encoder.cells().value_or(Encoder::Cells{(tile - 1) / 2, tile});
  const at::Tensor place = ((at::arange(size, cells.options()) - first) / stride).clamp(0, side - 1);
  const at::Tensor weights = (1 - (place.unsqueeze(1) - at::arange(side, cells.options())).abs()).relu();
  return weights.matmul(cells).matmul(weights.t());
}

// Some slices in a row.
struct SliceRange {
  int64_t first, count;

  [[nodiscard]] at::Tensor of(const at::Tensor& all) const { return all.narrow(0, first, count); }
  [[nodiscard]] Classifier::Focus of(const Classifier::Focus& all) const { return all.of_slices(first, first + count); }
};

// A backward pass needs every map of the forward one, so a network sees a few slices at a time, or one whole stack if
// it mixes them.
std::vector<SliceRange> pieces_for(const Classifier& network, const Batch& batch, int64_t most_slices) {
  std::vector<SliceRange> pieces;
  if (!network.encoder().mixes_slices()) {
    for (int64_t first = 0; first < batch.slices.size(0); first += most_slices)
      pieces.push_back({first, std::min(most_slices, batch.slices.size(0) - first)});
    return pieces;
  }
  const at::Tensor depths = batch.depths.cpu();
  for (int64_t stack = 0, first = 0; stack < depths.size(0); ++stack) {
    if (const auto depth = depths[stack].item<int64_t>(); depth > 0)
      pieces.push_back({std::exchange(first, first + depth), depth});
  }
  return pieces;
}

// In the order of their features.
std::vector<const Classifier*> networks_of(const Model& model) {
  if (const auto* classifier = dynamic_cast<const Classifier*>(&model)) return {classifier};
  std::vector<const Classifier*> networks;
  if (const auto* blend = dynamic_cast<const Blend*>(&model)) {
    for (const std::shared_ptr<Model>& member : blend->members)
      std::ranges::copy(networks_of(*member), std::back_inserter(networks));
  }
  return networks;
}

// As Model::forward(), from the features of its networks, which begin at `first`.
at::Tensor decide_from(Model& model, const at::Tensor& features, int64_t& first, const Batch& batch) {
  if (const auto* own = dynamic_cast<const Classifier*>(&model))
    return own->decide(features.narrow(1, std::exchange(first, first + own->feature_count()), own->feature_count()),
                       batch);
  const auto* blend = dynamic_cast<const Blend*>(&model);
  if (blend == nullptr) return model.forward(batch).detach();
  std::vector<at::Tensor> scores;
  scores.reserve(blend->members.size());
  for (const std::shared_ptr<Model>& member : blend->members)
    scores.push_back(decide_from(*member, features, first, batch));
  return blend->combine(scores, batch);
}

int64_t slices_in_a_piece(const Batch& batch) {
  constexpr int64_t pixels = int64_t{8} * 224 * 224;
  return std::max<int64_t>(1, pixels / (batch.slices.size(2) * batch.slices.size(3)));
}

// The features of all slices, and the mean cell of the first network's last maps.
std::pair<at::Tensor, at::Tensor> features_and_mean_cell(const Model& model, const Batch& batch) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> by_network, cells;
  for (const Classifier* network : networks_of(model)) {
    std::vector<at::Tensor> features;
    const Classifier::Focus focus = network->focus(batch);
    for (const SliceRange& piece : pieces_for(*network, batch, slices_in_a_piece(batch))) {
      const Classifier::Encoding encoded =
          network->encode_slices(piece.of(batch.slices), piece.of(batch.owners), {}, piece.of(focus));
      features.push_back(encoded.features);
      if (by_network.empty()) cells.push_back(encoded.maps.mean({2, 3}, /*keepdim=*/true));
    }
    by_network.push_back(at::cat(features));
  }
  return {at::cat(by_network, 1), at::cat(cells).mean(0, /*keepdim=*/true)};
}

// Of one label. Evidence is what sets a slice apart from its stack, a cell from the others, and a pixel from its
// surroundings, each times the logit's gradient.
struct Attribution {
  at::Tensor feature_gradient;  // [slices, features]
  at::Tensor shares;            // [slices], on the host
  at::Tensor cells, pixels;     // [slices, size, size]
};

std::vector<Attribution> attribute_to_slices(Model& model, const Batch& batch, const at::Tensor& features,
                                             const std::vector<int64_t>& labels) {
  const at::Tensor unusual =
      features - mean_by_stack(features, batch.owners, batch.depths).index_select(0, batch.owners);
  const at::Tensor leaf = features.detach().requires_grad_();
  int64_t first = 0;
  const at::Tensor logits = decide_from(model, leaf, first, batch)[0];
  const auto blank = [&] { return at::zeros_like(batch.slices.select(1, 0), at::MemoryFormat::Contiguous); };
  std::vector<Attribution> attributions;
  for (const int64_t label : labels) {
    const at::Tensor gradient = torch::autograd::grad({logits[label]}, {leaf}, {}, /*retain_graph=*/true).front();
    const at::Tensor weights = (gradient * unusual).sum(1).relu();
    attributions.push_back({gradient, (weights / weights.sum().clamp_min(tiny)).cpu(), blank(), blank()});
  }
  return attributions;
}

// Adds one network's part in one piece, by the chain rule. With a `mean_cell`, also that of its last maps.
void attribute_to_places(const Classifier& network, const Classifier::Focus& focus, int64_t first_feature,
                         const Batch& batch, const SliceRange& piece, const at::Tensor& mean_cell,
                         const std::vector<Attribution>& attributions) {
  const at::Tensor plain = piece.of(batch.slices);
  const int64_t size = plain.size(2);
  const at::Tensor unusual_pixels = plain - blurred(plain, size / 12 + 1);
  std::vector inputs = {plain.detach().requires_grad_()};
  const Classifier::Encoding encoded =
      network.encode_slices(inputs.front(), piece.of(batch.owners), {}, piece.of(focus));
  if (mean_cell.defined()) inputs.push_back(encoded.maps);
  for (const Attribution& own : attributions) {
    const at::Tensor from_logit = piece.of(own.feature_gradient).narrow(1, first_feature, encoded.features.size(1));
    const auto gradients = torch::autograd::grad({encoded.features}, inputs, {from_logit}, /*retain_graph=*/true);
    piece.of(own.pixels).add_((gradients[0] * unusual_pixels).sum(1));
    if (!mean_cell.defined()) continue;
    const at::Tensor cells = (gradients[1] * (encoded.maps.detach() - mean_cell)).sum(1).relu();
    piece.of(own.cells).copy_(cells_to_pixels(cells, network.encoder(), size));
  }
}

void add_evidence(Model& model, const Batch& batch, const std::vector<int64_t>& labels, std::vector<Evidence>& sums) {
  const auto [features, mean_cell] = features_and_mean_cell(model, batch);
  const at::AutoGradMode with_gradients(true);
  const std::vector<Attribution> attributions = attribute_to_slices(model, batch, features, labels);
  // A slice without a share has no heat.
  at::Tensor wanted = at::zeros({features.size(0)}, at::kBool);
  for (const Attribution& own : attributions) wanted.logical_or_(own.shares > 0);
  // A head on many kinds of feature may owe little or nothing to the encoder's last maps.
  const bool trusts_maps = networks_of(model).size() == 1 && networks_of(model).front()->feature_kinds().size() == 1;
  int64_t first_feature = 0;
  for (const Classifier* network : networks_of(model)) {
    const Classifier::Focus focus = network->focus(batch);
    for (const SliceRange& piece : pieces_for(*network, batch, slices_in_a_piece(batch))) {
      if (!piece.of(wanted).any().item<bool>()) continue;
      attribute_to_places(*network, focus, first_feature, batch, piece, trusts_maps ? mean_cell : at::Tensor(),
                          attributions);
    }
    first_feature += network->feature_count();
  }
  for (size_t i = 0; i < labels.size(); ++i) {
    const Attribution& own = attributions[i];
    at::Tensor heat = to_peak_of_one(blurred(own.pixels.unsqueeze(1), own.pixels.size(1) / 96 + 1).squeeze(1).relu());
    // Grad-CAM's cells are often larger than a finding, so the input's own gradient places it within them.
    if (trusts_maps) heat = to_peak_of_one(to_peak_of_one(own.cells) * (heat + 0.25));
    sums[i].shares = sums[i].shares + own.shares;
    sums[i].heat = sums[i].heat + heat.cpu() * own.shares.view({-1, 1, 1});
  }
}

void add_where_masks_are(Model& model, const Batch& batch, std::vector<Evidence>& sums) {
  const at::NoGradGuard no_grad;
  const at::Tensor inside =
      (1 - model.outputs(batch).mask_logits.at(0).softmax(1).select(1, 0)).to(at::kCPU, at::kFloat);
  for (auto& [shares, heat] : sums) {
    // Squared, or the faint chances of a large background would outweigh a small class.
    shares = shares + inside.square().sum({1, 2});
    heat = heat + inside;
  }
}

}  // namespace

std::vector<Evidence> find_evidence(const std::vector<Model*>& models, const Batch& batch,
                                    const std::vector<int64_t>& labels) {
  std::vector<Evidence> found(labels.size(), {at::zeros({}), at::zeros({})});
  const bool has_masks = networks_of(*models.front()).empty();
  for (Model* model : models)
    has_masks ? add_where_masks_are(*model, batch, found) : add_evidence(*model, batch, labels, found);
  for (auto& [shares, heat] : found) {
    shares = shares / shares.sum().clamp_min(tiny);
    heat = has_masks ? heat / std::ssize(models)
                     : to_peak_of_one(heat) * (shares / shares.max().clamp_min(tiny)).view({-1, 1, 1});
    heat = heat.contiguous();
  }
  return found;
}

std::map<size_t, Evidence> evidence_by_stack(const Evidence& evidence, const Dataset& dataset, size_t exam) {
  std::map<size_t, Evidence> parts;
  int64_t first = 0;
  for (size_t series = 0; series < (dataset.series_are_channels ? 1 : dataset.stacks[exam].size()); ++series) {
    const int depth = dataset.stacks[exam][series].depth;
    if (depth > 0) parts[series] = {evidence.shares.narrow(0, first, depth), evidence.heat.narrow(0, first, depth)};
    first += depth;
  }
  return parts;
}

}  // namespace mri
