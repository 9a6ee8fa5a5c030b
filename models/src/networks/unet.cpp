#include "models/src/networks/unet.h"

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>

#include "models/internal/layers/layers.h"

namespace mri {
namespace {

struct Level {
  Level(torch::nn::Module& parent, int64_t in, int64_t out, const Builder& build)
      : first(build.normalised(parent, "conv1", "bn1", {in, out, 3, 1, 1})),
        second(build.normalised(parent, "conv2", "bn2", {out, out, 3, 1, 1})) {}

  at::Tensor operator()(const at::Tensor& maps) const { return second(first(maps)); }

  Unit first, second;
};

class UNet : public Model {
 public:
  UNet(const ModelDescription& description, const Builder& build) {
    const std::vector<int64_t>& widths = description.encoder_sizes;
    int64_t in = description.channels;
    for (const int64_t width : widths) {
      down_.emplace_back(Builder::group(*this, fmt::format("down{}", down_.size() + 1)), std::exchange(in, width),
                         width, build);
    }
    for (auto width = widths.rbegin() + 1; width != widths.rend(); ++width) {
      up_.emplace_back(Builder::group(*this, fmt::format("up{}", up_.size() + 1)), std::exchange(in, *width) + *width,
                       *width, build);
    }
    head_ = register_module("head", std::make_shared<Linear>(in, description.score_count(), build.generator));
    // Most of any slice is background, and starting there spares the first epoch learning that.
    head_->bias.detach().slice(0, 1).fill_(-3);
  }

  at::Tensor forward(const Batch& batch) override {
    std::vector<at::Tensor> skipped;
    at::Tensor maps = without_blanks(batch).slices;
    for (const Level& level : down_) {
      maps = level(skipped.empty() ? maps : at::max_pool2d(maps, 2));
      skipped.push_back(maps);
    }
    for (const Level& level : up_) {
      skipped.pop_back();
      maps = level(at::cat({at::upsample_nearest2d(maps, skipped.back().sizes().slice(2)), skipped.back()}, 1));
    }
    // Class by class, which is the layout in which a CPU vectorises the softmax.
    const at::Tensor pixels = maps.flatten(2).to(at::kFloat);
    const at::Tensor logits =
        at::baddbmm(head_->bias.unsqueeze(1), head_->weight.expand({maps.size(0), -1, -1}), pixels);
    return logits.unflatten(2, maps.sizes().slice(2));
  }

  Outputs outputs(const Batch& batch) override {
    const at::Tensor logits = forward(batch);
    return {.logits = logits, .mask_logits = {logits}};
  }

 private:
  std::vector<Level> down_, up_;
  std::shared_ptr<Linear> head_;
};

}  // namespace

ModelDescription describe_unet(const ModelOptions& options, int64_t classes) {
  return {.encoder = "unet",
          .encoder_sizes = {16, 32, 64},
          .channels = options.adjacent ? 3 : 1,
          .outputs = {{1 + classes}}};
}

std::shared_ptr<Model> make_unet(const ModelDescription& description, const BuildOptions& options) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  return std::make_shared<UNet>(description, Builder{generator, options.freeze_norm});
}

}  // namespace mri
