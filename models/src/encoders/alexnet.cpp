#include <fmt/format.h>

#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

class AlexNet : public Encoder {
 public:
  AlexNet(const EncoderShape& /*own*/, const Builder& build) {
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

 private:
  std::vector<Unit> units_;
};

}  // namespace

std::vector<EncoderSpec> alexnet_encoders() {
  // It has no BatchNorm to steady it at a higher rate.
  return {{.name = "alexnet",
           .make = make_encoder<AlexNet>,
           .rate = 1e-4,
           .pretrained_rate = 2e-5,
           .has_batch_norm = false,
           .least_size = 63}};
}

}  // namespace mri
