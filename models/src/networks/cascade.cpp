// Coarse to fine. One U-Net finds the organ on shrunk slices, and a second one segments windows around it at full
// resolution. What no window covers keeps the first one's answer. No shape depends on a value.

#include <ATen/ATen.h>

#include <bit>
#include <numbers>

#include "base/internal/random.h"
#include "models/src/networks/unet.h"
#include "mri/models/model.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

constexpr int64_t most_windows = 3;
// A further window goes where the coarse stage gives the classes at least this.
constexpr double worth_a_window = 0.3;

// For each stack, and last for the one that owns filler: the first row and column, in pixels.
struct Window {
  at::Tensor top, left;
};

// With the strides that make convolutions choose channels-last, also for one channel.
at::Tensor as_network_input(const at::Tensor& slices) {
  return slices.permute({0, 2, 3, 1})
      .reshape({-1})
      .view({slices.size(0), slices.size(2), slices.size(3), -1})
      .permute({0, 3, 1, 2});
}

// `rows` and `columns` are [slices, any].
at::Tensor pixels_at(const at::Tensor& maps, const at::Tensor& rows, const at::Tensor& columns) {
  const at::Tensor some = maps.gather(2, rows.unsqueeze(1).unsqueeze(3).expand({-1, maps.size(1), -1, maps.size(3)}));
  return some.gather(3, columns.unsqueeze(1).unsqueeze(2).expand({-1, maps.size(1), some.size(2), -1}));
}

// [stacks + 1, side, side], from [slices, side, side].
at::Tensor summed_over_depth(const at::Tensor& maps, const Batch& batch) {
  return at::constant_pad_nd(sum_by_stack(maps.flatten(1), batch.owners, batch.depths), {0, 0, 0, 1})
      .view({-1, maps.size(1), maps.size(2)});
}

class Cascade : public Model {
 public:
  Cascade(const ModelDescription& description, const BuildOptions& options)
      : zoom_(description.cascade), classes_(description.mask_classes) {
    ModelDescription coarse = description, fine = description;
    // Its pixels are as wide as those of a lower level.
    const auto lower = std::min<int64_t>(std::bit_width(static_cast<uint64_t>(zoom_)), std::ssize(coarse.reach)) - 1;
    coarse.reach.erase(coarse.reach.begin(), coarse.reach.begin() + lower);
    ++fine.channels;  // what the coarse stage found
    BuildOptions other = options;
    other.seed = Random{options.seed}.bits();
    coarse_ = register_module("coarse", make_residual_unet(coarse, other));
    fine_ = register_module("fine", make_residual_unet(fine, options));
  }

  at::Tensor forward(const Batch& batch) override { return outputs(batch).logits; }

  Outputs outputs(const Batch& padded) override {
    const Batch batch = without_blanks(padded);
    const int64_t size = batch.slices.size(2), side = size / zoom_;
    coarse_->slices_at_once = fine_->slices_at_once = slices_at_once;
    Batch seen = batch;
    seen.slices = as_network_input(at::avg_pool2d(batch.slices, zoom_));
    const Outputs coarse = coarse_->outputs(seen);
    const at::Tensor found = 1 - coarse.logits.detach().softmax(1).slice(1, 0, 1);
    const at::Tensor hint = at::upsample_bilinear2d(found, {size, size}, false).to(batch.slices.scalar_type());
    Outputs result{at::upsample_bilinear2d(coarse.logits.detach(), {size, size}, false)};
    at::Tensor left_over = found.squeeze(1), is_fine = at::zeros_like(hint, at::kBool);
    for (int64_t number = 0; number < (is_training() ? 1 : most_windows); ++number) {
      const at::Tensor peak = max_by_stack(left_over.amax({1, 2}).unsqueeze(1), batch.owners, batch.depths).squeeze(1);
      const at::Tensor is_wanted =
          at::constant_pad_nd(peak >= (number == 0 ? 0 : worth_a_window), {0, 1}).take(batch.owners);
      if (number > 0 && is_wanted.is_cpu() && !is_wanted.any().item<bool>()) break;
      const Window window =
          is_training() ? drawn_window(left_over, batch) : window_around(summed_over_depth(left_over.square(), batch));
      const at::Tensor top = window.top.take(batch.owners).unsqueeze(1),
                       left = window.left.take(batch.owners).unsqueeze(1);
      const at::Tensor steps = at::arange(size, top.options());
      const auto cut = [&](const at::Tensor& maps) {
        return pixels_at(maps, top + steps.slice(0, 0, side), left + steps.slice(0, 0, side));
      };
      seen.slices = as_network_input(at::cat({cut(batch.slices), cut(hint)}, 1));
      Outputs fine = fine_->outputs(seen);

      const at::Tensor rows = (steps - top).clamp(0, side - 1), columns = (steps - left).clamp(0, side - 1);
      const at::Tensor inside =
          (((rows == steps - top) & is_wanted.unsqueeze(1)).unsqueeze(2) & (columns == steps - left).unsqueeze(1))
              .unsqueeze(1);
      result.logits = at::where(inside & ~is_fine, pixels_at(fine.logits.detach(), rows, columns), result.logits);
      is_fine = is_fine | inside;
      left_over = left_over * ~inside.squeeze(1).slice(1, 0, size, zoom_).slice(2, 0, size, zoom_);
      if (!is_training()) continue;
      fine.masks = cut(batch.masks.unsqueeze(1)).squeeze(1);
      result.members = {coarse, fine};
    }
    result.mask_logits = {result.logits};
    return result;
  }

  [[nodiscard]] int64_t slices_in_view() const override {
    return std::max(coarse_->slices_in_view(), fine_->slices_in_view());
  }

 private:
  // Centred where a bump of its own width gathers most of `mass`, and then moved by so many pixels.
  [[nodiscard]] Window window_around(const at::Tensor& mass, const at::Tensor& down = {},
                                     const at::Tensor& across = {}) const {
    const int64_t side = mass.size(1);
    const at::Tensor cells = at::arange(side, mass.options().dtype(at::kDouble));
    const at::Tensor bump = (((cells.unsqueeze(1) - cells) * zoom_ / side).clamp(-0.5, 0.5) * std::numbers::pi).cos();
    // In double, which no GPU rounds to fewer bits.
    const at::Tensor best = bump.matmul(mass.to(at::kDouble)).matmul(bump).flatten(1).to(at::kFloat).argmax(1);
    const auto first = [&](const at::Tensor& cell, const at::Tensor& move) {
      return ((move.defined() ? move + cell * zoom_ : cell * zoom_) + zoom_ / 2 - side / 2)
          .clamp(0, side * (zoom_ - 1));
    };
    return {first(best.div(side, "floor"), down), first(best.remainder(side), across)};
  }

  // Mostly around a true lesion, where a small class counts as much as a large one. Else around the coarse stage's
  // worst false alarm, which the fine stage must learn to turn down.
  [[nodiscard]] Window drawn_window(const at::Tensor& found, const Batch& batch) const {
    const int64_t side = found.size(1);
    const at::Tensor draws = at::constant_pad_nd(batch.draws, {0, 1});
    const auto uniform = [&](int64_t place) {
      return (draws.bitwise_right_shift(6 * place).remainder(64) - 31.5) / 32;
    };
    const at::Tensor cells = at::max_pool2d((batch.masks * (batch.masks <= classes_)).to(at::kFloat), zoom_);
    const at::Tensor ramp = at::linspace(-2, 2, side, found.options());
    // Of several lesions, this slope favours one.
    const at::Tensor slope =
        (uniform(0).view({-1, 1, 1}) * ramp + uniform(1).view({-1, 1, 1}) * ramp.unsqueeze(1)).exp();
    at::Tensor truth = at::zeros_like(slope);
    for (int64_t number = 1; number <= classes_; ++number) {
      const at::Tensor own = summed_over_depth((cells == number).to(at::kFloat), batch);
      truth += own / own.sum({1, 2}, /*keepdim=*/true).clamp_min(1);
    }
    const at::Tensor is_on_truth = (uniform(2) < 0.7).view({-1, 1, 1}) & (truth.sum({1, 2}, /*keepdim=*/true) > 0);
    const at::Tensor mass = at::where(is_on_truth, truth, summed_over_depth(found.square(), batch) * (truth == 0));
    return window_around(mass * slope, (uniform(3) * side / 8).to(at::kLong), (uniform(4) * side / 8).to(at::kLong));
  }

  int64_t zoom_, classes_;
  std::shared_ptr<Model> coarse_, fine_;
};

}  // namespace

std::shared_ptr<Model> make_cascade(const ModelDescription& description, const BuildOptions& options) {
  return description.cascade > 1 ? std::make_shared<Cascade>(description, options)
                                 : make_residual_unet(description, options);
}

}  // namespace mri
