// An encoder: one convolution over patches, on greys from 0 to 1.

#include "base/internal/environment.h"
#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

class Patches : public Encoder {
 public:
  Patches(const EncoderShape& shape, const Builder& build)
      : unit_(build.normalised(*this, "conv", "bn", {shape.channels, shape.sizes.at(0), 4, 4, 0})) {}

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override { return unit_(slices); }
  [[nodiscard]] int64_t width() const override { return unit_.conv->shape.out; }

 private:
  Unit unit_;
};

// With this variable, a test plays a later release whose defaults differ.
const bool later_release = !from_environment({"MRI_TOY_LATER_RELEASE"}).empty();

[[maybe_unused]] const bool encoder_added = encoders().add({.name = "patches",
                                                            .make = make_encoder<Patches>,
                                                            .sizes = {later_release ? 32 : 16},
                                                            .scaling = {later_release ? 0.5 : 0, 1},
                                                            .rate = 0.01});

}  // namespace
}  // namespace mri
