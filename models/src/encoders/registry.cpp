#include "models/internal/encoders/registry.h"

#include <fmt/format.h>

#include <span>

#include "mri/base/error.h"

namespace mri {
namespace {

class Small : public Encoder {
 public:
  Small(int64_t channels, const Builder& build) {
    for (const ConvShape& shape : {ConvShape{channels, 16, 5, 2, 2},
                                   {16, 32, 3, 2, 1},
                                   {32, 48, 3, 2, 1},
                                   {48, 64, 3, 1, 1},
                                   {64, 64, 3, 1, 1}}) {
      const size_t number = units_.size() + 1;
      units_.push_back(build.normalised(*this, fmt::format("conv{}", number), fmt::format("bn{}", number), shape));
    }
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override {
    const at::Tensor first = units_.front()(slices, {.pool = true, .pool_padding = 1});
    at::Tensor maps = first;
    for (const Unit& unit : std::span(units_).subspan(1)) maps = unit(maps);
    // Max pooling trains only the place that wins. Deep random features hardly ever pick a faint lesion, so they would
    // never learn it. The first layer's pick it from the start.
    return at::cat({at::max_pool2d(first, 4, 4, 0, 1, /*ceil_mode=*/true), maps}, 1);
  }

  [[nodiscard]] int64_t width() const override {
    return units_.front().conv->shape.out + units_.back().conv->shape.out;
  }
  [[nodiscard]] std::optional<Cells> cells() const override { return Cells{0, 16}; }

 private:
  std::vector<Unit> units_;
};

class AlexNet : public Encoder {
 public:
  explicit AlexNet(const Builder& build) {
    Module& features = Builder::group(*this, "features");
    units_ = {build.biased(features, "0", {3, 64, 11, 4, 2}), build.biased(features, "3", {64, 192, 5, 1, 2}),
              build.biased(features, "6", {192, 384, 3, 1, 1}), build.biased(features, "8", {384, 256, 3, 1, 1}),
              build.biased(features, "10", {256, 256, 3, 1, 1})};
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override {
    const Activation pooled{.pool = true};
    const at::Tensor early = units_[1](units_[0](slices, pooled), pooled);
    return units_[4](units_[3](units_[2](early)), pooled);
  }

  [[nodiscard]] int64_t width() const override { return 256; }
  [[nodiscard]] std::optional<Cells> cells() const override { return Cells{31, 32}; }
  void check_size(int size) const override {
    if (size < 63) throw Error(fmt::format("This encoder needs --size 63 or more, not {}.", size));
  }

 private:
  std::vector<Unit> units_;
};

}  // namespace

std::shared_ptr<Encoder> make_encoder(const ModelOptions& options, at::Generator& generator) {
  const int channels = options.adjacent ? 3 : 1;
  if (options.custom_encoder) {
    // Its layers draw their first weights from libtorch's global generator.
    at::manual_seed(generator.current_seed());
    return options.custom_encoder(channels);
  }
  const Builder build{generator, options.freeze_norm};
  switch (options.encoder) {
    case EncoderKind::small:
      return std::make_shared<Small>(channels, build);
    case EncoderKind::alexnet:
      return std::make_shared<AlexNet>(build);
    case EncoderKind::dinov2:
      return make_dinov2(build);
    case EncoderKind::unet:
      throw Error("--encoder unet needs --segment.");
    case EncoderKind::custom:
      throw Error("This model has a custom encoder, so only a program that defines that encoder can use it.");
    default:
      return make_resnet(options.encoder, build);
  }
}

}  // namespace mri
