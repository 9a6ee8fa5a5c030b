#include <torch/csrc/autograd/autograd.h>

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "models/src/cpu/fused.h"
#include "models/src/cpu/weight_gradient.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

struct ConvolutionCase {
  ConvShape shape;
  int64_t side;
  double density = 1;
};

// Sums of these are exact in float in any order, so the gradients must equal the reference's to the bit.
at::Tensor small_integers(int64_t count, int64_t channels, int64_t height, int64_t width) {
  return at::randint(-3, 4, {count, height, width, channels}, at::kDouble).permute({0, 3, 1, 2});
}

void check_convolution(const ConvolutionCase& test, const std::vector<int64_t>& slices_with_gradient,
                       at::ScalarType precision) {
  at::manual_seed(5);
  const ConvShape& shape = test.shape;
  const int64_t slices = std::ssize(slices_with_gradient);
  // Not square, so that rows and columns cannot be confused.
  const at::Tensor input = small_integers(slices, shape.in, test.side, test.side + 2).requires_grad_();
  const at::Tensor weight = small_integers(shape.out, shape.in, shape.kernel, shape.kernel).requires_grad_();
  const at::Tensor out = at::conv2d(input, weight, {}, shape.stride, shape.padding);
  const at::Tensor gradient = small_integers(slices, shape.out, out.size(2), out.size(3)) *
                              (at::rand(out.sizes()) < test.density) *
                              at::tensor(slices_with_gradient).view({-1, 1, 1, 1});
  const auto expected = torch::autograd::grad({out}, {input, weight}, {gradient});

  const std::vector<at::Tensor> ours = {input.to(precision), weight.to(precision)};
  const auto actual = torch::autograd::grad({cpu::convolve(ours[0], ours[1], shape, /*maybe_sparse=*/true)}, ours,
                                            {gradient.to(precision)});
  EXPECT_TRUE(at::equal(actual[0], expected[0].to(precision))) << "of the input";
  EXPECT_TRUE(at::equal(actual[1], expected[1].to(precision))) << "of the weights";
}

TEST(Convolution, HasLibtorchsGradientsOnAnyNumberOfThreads) {
  const std::vector<ConvolutionCase> cases = {
      {{1, 64, 7, 2, 3}, 40},   // more pixels than a panel holds, and taps that do not fill their tiles
      {{3, 64, 11, 4, 2}, 30},  // a stride that leaves the last columns unread
      {{16, 128, 3, 1, 1}, 2},  // many slices in a panel
      {{8, 192, 3, 2, 1}, 11},
      {{16, 64, 1, 2, 0}, 7},
      {{8, 24, 3, 1, 1}, 5},  // channels that are left to libtorch
      // Sparse, with kernel rows of 320, 384 + 64 and 2 x 384 values.
      {{64, 64, 5, 1, 2}, 6, 0.03},
      {{448, 8, 1, 1, 0}, 4, 0.03},
      {{256, 16, 3, 1, 1}, 4, 0.03},
  };
  const int usual_threads = at::get_num_threads();
  for (const int threads : {1, 2, 3}) {
    at::set_num_threads(threads);
    for (size_t i = 0; i < cases.size(); ++i) {
      for (const std::vector<int64_t>& slices : {std::vector<int64_t>{1}, {0, 0}, {1, 0, 1, 1, 1, 0, 0, 1, 1, 1}}) {
        for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
          SCOPED_TRACE(
              fmt::format("case {}, {} slices, {}, {} threads", i, slices.size(), c10::toString(precision), threads));
          check_convolution(cases[i], slices, precision);
        }
      }
    }
  }
  at::set_num_threads(usual_threads);
}

// Called directly, since a CPU with AVX-512 never chooses it.
TEST(Convolution, HasLibtorchsWeightGradientInAvx2) {
  at::manual_seed(5);
  const at::Tensor input = small_integers(3, 5, 40, 42).to(at::kFloat);
  const at::Tensor weight = small_integers(cpu::panel_channels, 5, 3, 3).to(at::kFloat).requires_grad_();
  const at::Tensor out = at::conv2d(input, weight, {}, 2, 1);
  const at::Tensor gradient = small_integers(3, cpu::panel_channels, out.size(2), out.size(3)).to(at::kFloat);
  const at::Tensor actual = at::empty_like(weight, at::TensorOptions(), cpu::channels_last);

  cpu::WeightGradient<cpu::Avx2Lanes>(cpu::shape_of(input.sizes()), cpu::shape_of(out.sizes()), 3, 2, 1)(
      gradient.data_ptr<float>(), input.data_ptr<float>(), std::vector<int64_t>{0, 1, 2}, actual.data_ptr<float>());
  EXPECT_TRUE(at::equal(actual, torch::autograd::grad({out}, {weight}, {gradient})[0]));
}

}  // namespace
}  // namespace mri::testing
