// DINOv2's ViT-S/14. Tokens stay in float32 between the layers, whose products take the input's precision.

#include <fmt/format.h>

#include "models/internal/layers/dropping.h"
#include "models/internal/layers/layers.h"
#include "mri/base/error.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

using torch::nn::Module;

constexpr int64_t patch = 14;
constexpr int64_t token_width = 384;
constexpr int64_t heads = 6;
constexpr int layer_count = 12;
constexpr int64_t trained_side = 37;  // patches, for which the positions were learned

struct Layer {
  Layer(Module& parent, const Builder& build)
      : norm1(Builder::layer_norm(parent, "norm1", token_width)),
        norm2(Builder::layer_norm(parent, "norm2", token_width)) {
    const auto linear = [&](Module& owner, const char* name, int64_t in = token_width, int64_t out = token_width) {
      return owner.register_module(name, std::make_shared<Linear>(in, out, build.generator));
    };
    Module& attention = Builder::group(parent, "attention");
    Module& inner = Builder::group(attention, "attention");
    query = linear(inner, "query");
    key = linear(inner, "key");
    value = linear(inner, "value");
    output = linear(Builder::group(attention, "output"), "dense");
    Module& mlp = Builder::group(parent, "mlp");
    expand = linear(mlp, "fc1", token_width, 4 * token_width);
    contract = linear(mlp, "fc2", 4 * token_width);
    scale1 = Builder::group(parent, "layer_scale1").register_parameter("lambda1", at::ones({token_width}));
    scale2 = Builder::group(parent, "layer_scale2").register_parameter("lambda1", at::ones({token_width}));
  }

  at::Tensor operator()(const at::Tensor& tokens, at::ScalarType precision, const at::Tensor& gains,
                        size_t number) const {
    const at::Tensor normal = (*norm1)(tokens).to(precision);
    const auto by_head = [&](const Linear& linear) { return linear(normal).unflatten(2, {heads, -1}).transpose(1, 2); };
    const at::Tensor attended = at::scaled_dot_product_attention(by_head(*query), by_head(*key), by_head(*value));
    const at::Tensor mixed = tokens + with_gain(scale1 * (*output)(attended.transpose(1, 2).flatten(2)), gains, number);
    return mixed + with_gain(scale2 * (*contract)(at::gelu((*expand)((*norm2)(mixed).to(precision)))), gains, number);
  }

  std::shared_ptr<LayerNorm> norm1, norm2;
  std::shared_ptr<Linear> query, key, value, output, expand, contract;
  at::Tensor scale1, scale2;
};

class Dinov2 : public Encoder {
 public:
  Dinov2(const EncoderShape& /*own*/, const Builder& build) {
    Module& embeddings = Builder::group(*this, "embeddings");
    const auto tokens = [&](int64_t count) {
      return at::empty({1, count, token_width}).normal_(0, 0.02, build.generator);
    };
    class_token_ = embeddings.register_parameter("cls_token", tokens(1));
    positions_ = embeddings.register_parameter("position_embeddings", tokens(1 + trained_side * trained_side));
    // Only pretraining uses it. It is kept so that the weights load back into transformers.
    embeddings.register_buffer("mask_token", at::zeros({1, token_width}));
    projection_ =
        build.biased(Builder::group(embeddings, "patch_embeddings"), "projection", {3, token_width, patch, patch, 0});
    Module& layers = Builder::group(Builder::group(*this, "encoder"), "layer");
    for (int number = 0; number < layer_count; ++number)
      layers_.emplace_back(Builder::group(layers, std::to_string(number)), build);
    last_norm_ = Builder::layer_norm(*this, "layernorm", token_width);
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages_with_gains(slices, owners, {}).back();
  }

  std::vector<at::Tensor> stages_with_gains(const at::Tensor& slices, const at::Tensor& /*owners*/,
                                            const at::Tensor& gains) override {
    const int64_t side = slices.size(2) / patch;
    const at::Tensor learned =
        positions_.slice(1, 1).reshape({1, trained_side, trained_side, -1}).permute({0, 3, 1, 2});
    const at::Tensor patches =
        projection_(slices, {.relu = false}) + at::upsample_bicubic2d(learned, {side, side}, false);
    const at::Tensor first = (class_token_ + positions_.slice(1, 0, 1)).expand({slices.size(0), 1, -1});
    at::Tensor tokens = at::cat({first, patches.flatten(2).transpose(1, 2)}, 1);
    for (size_t number = 0; number < layers_.size(); ++number)
      tokens = layers_[number](tokens, slices.scalar_type(), gains, number);
    return {(*last_norm_)(tokens.slice(1, 1)).unflatten(1, {side, side}).permute({0, 3, 1, 2})};
  }

  [[nodiscard]] int64_t width() const override { return token_width; }
  [[nodiscard]] std::vector<std::string> blocks() const override {
    std::vector<std::string> names;
    while (names.size() < layers_.size()) names.push_back(fmt::format("encoder.layer.{}", names.size()));
    return names;
  }

 private:
  std::shared_ptr<LayerNorm> last_norm_;
  at::Tensor class_token_, positions_;
  Unit projection_;
  std::vector<Layer> layers_;
};

}  // namespace

std::vector<EncoderSpec> dinov2_encoders() {
  return {{.name = "dinov2",
           .make = make_encoder<Dinov2>,
           .rate = 1e-4,
           .pretrained_rate = 1e-5,
           .hub_name = "facebook/dinov2-small",
           .has_batch_norm = false,
           .has_blocks = true,
           .size_step = patch}};
}

}  // namespace mri
