#include "train/src/inference/evidence.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "models/internal/layers/pooling.h"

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

void add_evidence(Classifier& model, const Batch& batch, const std::vector<int64_t>& labels,
                  std::vector<Evidence>& sums) {
  const at::AutoGradMode with_gradients(true);
  const at::Tensor slices = batch.slices.detach().requires_grad_();
  const Classifier::Seen seen = model.look_at(slices, batch.owners, {});
  const at::Tensor &maps = seen.maps, &features = seen.features;
  const at::Tensor logits = model.decide(features, batch)[0];
  const int64_t size = slices.size(2);
  // Evidence is what sets a slice apart from its stack, a cell from the others, and a pixel from its surroundings.
  const at::Tensor unusual_features =
      features.detach() - mean_by_stack(features.detach(), batch.owners, batch.depths).index_select(0, batch.owners);
  const at::Tensor unusual_cells = maps.detach() - maps.detach().mean({0, 2, 3}, /*keepdim=*/true);
  const at::Tensor unusual_pixels = batch.slices - blurred(batch.slices, size / 12 + 1);
  // A head on many kinds of feature may owe little or nothing to the encoder's last maps.
  const bool trusts_maps = model.feature_kinds().size() == 1;
  const double floor = trusts_maps ? 0.25 : 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto gradients =
        torch::autograd::grad({logits[labels[i]]}, {features, maps, slices}, {}, /*retain_graph=*/true);
    const at::Tensor weights = (gradients[0] * unusual_features).sum(1).relu();
    const at::Tensor shares = weights / weights.sum().clamp_min(tiny);
    at::Tensor coarse = cells_to_pixels((gradients[1] * unusual_cells).sum(1).relu(), model.encoder(), size);
    if (!trusts_maps) coarse = at::ones_like(coarse);
    // Grad-CAM's cells are often larger than a finding, so the input's own gradient places it within them.
    const at::Tensor fine =
        blurred((gradients[2] * unusual_pixels).sum(1, /*keepdim=*/true), size / 96 + 1).squeeze(1).relu();
    const at::Tensor heat = to_peak_of_one(to_peak_of_one(coarse) * (to_peak_of_one(fine) + floor));
    sums[i].shares = sums[i].shares + shares.cpu();
    sums[i].heat = sums[i].heat + (heat * shares.view({-1, 1, 1})).cpu();
  }
}

}  // namespace

std::vector<Evidence> find_evidence(const std::vector<Classifier*>& models, const Batch& batch,
                                    const std::vector<int64_t>& labels) {
  std::vector<Evidence> found(labels.size(), {at::zeros({}), at::zeros({})});
  for (Classifier* model : models) add_evidence(*model, batch, labels, found);
  for (auto& [shares, heat] : found) {
    shares = shares / shares.sum().clamp_min(tiny);
    heat = (to_peak_of_one(heat) * (shares / shares.max().clamp_min(tiny)).view({-1, 1, 1})).contiguous();
  }
  return found;
}

}  // namespace mri
