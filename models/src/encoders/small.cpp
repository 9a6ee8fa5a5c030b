#include <fmt/format.h>

#include <span>

#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

class Small : public Encoder {
 public:
  Small(const EncoderShape& own, const Builder& build) {
    const std::vector<int64_t>& widths = own.sizes;
    for (const ConvShape& shape : {ConvShape{own.channels, widths.at(0), 5, 2, 2},
                                   {widths.at(0), widths.at(1), 3, 2, 1},
                                   {widths.at(1), widths.at(2), 3, 2, 1},
                                   {widths.at(2), widths.at(3), 3, 1, 1},
                                   {widths.at(3), widths.at(4), 3, 1, 1}}) {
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

}  // namespace

std::vector<EncoderSpec> small_encoders() { return {{"small", make_encoder<Small>, {16, 32, 48, 64, 64}}}; }

}  // namespace mri
