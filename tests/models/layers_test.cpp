#include <torch/csrc/autograd/autograd.h>

#include "models/internal/layers/layers.h"

#include <ATen/CPUGeneratorImpl.h>
#include <gtest/gtest.h>

#include "tests/support/gpu_on_host.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

enum class Norm { none, live, frozen };

struct UnitCase {
  ConvShape shape;
  int64_t side;
  Activation activation;
  bool residual = false;
  double gradient_density = 1;
};

// libtorch's separate operations in double, on copies of the unit's tensors.
at::Tensor reference(const Unit& unit, Norm norm, const UnitCase& test, const std::vector<at::Tensor>& inputs,
                     const at::Tensor& mean, const at::Tensor& variance, at::ScalarType precision) {
  const at::Tensor grey = inputs[0].expand({-1, test.shape.in, -1, -1});
  at::Tensor out = at::conv2d(grey, inputs[1], {}, test.shape.stride, test.shape.padding);
  // Rounded as the unit's convolution is, or a few maxima and ReLUs would fall the other way and move whole gradients.
  out = out + (out.to(precision) - out).detach();
  if (!unit.norm) out = out + inputs[2].view({-1, 1, 1});
  if (unit.norm) out = at::batch_norm(out, inputs[3], inputs[2], mean, variance, norm == Norm::live, 0.1, 1e-5, false);
  if (test.residual) out = out + inputs.back();
  if (test.activation.relu) out = out.relu();
  return test.activation.pool ? at::max_pool2d(out, 3, 2, test.activation.pool_padding) : out;
}

void check_unit(const UnitCase& test, Norm norm, at::ScalarType precision, double tolerance) {
  at::manual_seed(3);
  at::Generator generator = at::detail::createCPUGenerator(3);
  const ConvShape& shape = test.shape;
  const Unit unit{std::make_shared<Conv>(shape, norm == Norm::none, generator),
                  norm == Norm::none ? nullptr : std::make_shared<BatchNorm>(shape.out, norm == Norm::frozen)};
  const auto random_map = [&](int64_t channels, int64_t height, int64_t width) {
    return at::randn({5, height, width, channels}).permute({0, 3, 1, 2}).to(precision).requires_grad_();
  };
  // Not square, so that rows and columns cannot be confused.
  std::vector<at::Tensor> inputs = {random_map(shape.in == 3 ? 1 : shape.in, test.side, test.side + 3),
                                    unit.conv->weight, unit.norm ? unit.norm->bias : unit.conv->bias};
  inputs[1].detach().mul_(128).round_().div_(128);
  inputs[2].detach().normal_(0, 0.5);
  at::Tensor mean;
  at::Tensor variance;
  if (unit.norm) {
    inputs.push_back(unit.norm->weight);
    // Gains that are powers of two, and weights that bf16 holds, so that folding them together rounds nothing.
    const at::Tensor gains = at::randn({shape.out}).sign() * at::randint(-1, 2, {shape.out}).exp2();
    unit.norm->weight.detach().copy_(gains * (unit.norm->running_var.uniform_(0.5, 2) + 1e-5).sqrt());
    mean = unit.norm->running_mean.normal_().to(at::kDouble);
    variance = unit.norm->running_var.to(at::kDouble);
  }
  Activation activation = test.activation;
  if (test.residual) activation.residual = inputs.emplace_back(random_map(shape.out, test.side, test.side + 3));

  std::vector<at::Tensor> copies;
  copies.reserve(inputs.size());
  for (const at::Tensor& input : inputs) copies.push_back(input.detach().to(at::kDouble).requires_grad_());
  const at::Tensor expected = reference(unit, norm, test, copies, mean, variance, precision);
  const at::Tensor actual = unit(inputs[0], activation);
  ASSERT_EQ(actual.sizes(), expected.sizes());
  EXPECT_LT(relative_gap(actual, expected), tolerance / 5);
  if (unit.norm) {
    EXPECT_LT(relative_gap(unit.norm->running_mean, mean), tolerance / 5);
    EXPECT_LT(relative_gap(unit.norm->running_var, variance), tolerance / 5);
  }

  const at::Tensor gradient =
      (at::randn(actual.sizes()) * (at::rand(actual.sizes()) < test.gradient_density)).to(precision);
  const auto actual_gradients = torch::autograd::grad({actual}, inputs, {gradient});
  const auto expected_gradients = torch::autograd::grad({expected}, copies, {gradient.to(at::kDouble)});
  for (size_t i = 0; i < inputs.size(); ++i)
    EXPECT_LT(relative_gap(actual_gradients[i], expected_gradients[i]), tolerance) << "input " << i;
}

TEST(Unit, EqualsLibtorchsOperationsForwardAndBackward) {
  const std::vector<UnitCase> cases = {
      {{8, 16, 3, 2, 1}, 9, {}},
      {{8, 16, 1, 2, 0}, 9, {.relu = false}},
      {{16, 16, 3, 1, 1}, 6, {}, true},
      {{3, 24, 7, 2, 3}, 20, {.pool = true, .pool_padding = 1}},
      {{3, 8, 11, 4, 2}, 41, {.pool = true}},
      {{64, 16, 5, 1, 2}, 8, {.pool = true}, false, 0.1},  // the sparse backward pass
      {{128, 24, 3, 1, 1}, 7, {.pool = true}, false, 0.1},
      {{64, 8, 3, 1, 1}, 3, {.pool = true, .pool_padding = 1}},  // too dense for it
      // Channels that the fused kernels do not take, so the plain path.
      {{3, 5, 3, 1, 1}, 8, {.pool = true, .pool_padding = 1}},
      {{5, 5, 3, 1, 1}, 6, {}, true},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    for (const Norm norm : {Norm::none, Norm::live, Norm::frozen}) {
      SCOPED_TRACE(::testing::Message() << "case " << i << ", norm " << static_cast<int>(norm));
      check_unit(cases[i], norm, at::kFloat, 1e-5);
      if (cases[i].shape.out % 8 == 0) check_unit(cases[i], norm, at::kBFloat16, 0.02);
    }
  }
}

TEST(Unit, AGpusKernelsEqualLibtorchsOperationsForwardAndBackward) {
  std::vector<UnitCase> cases = {
      {{8, 16, 3, 2, 1}, 9, {}}, {{8, 16, 1, 2, 0}, 9, {.relu = false}}, {{24, 24, 3, 1, 1}, 6, {}, true}};
  // Maps of even and odd sides, down to those that hold one window.
  for (const int64_t side : {3, 4, 9}) {
    for (const int64_t padding : {0, 1})
      cases.push_back({{3, 24, 3, 1, 1}, side, {.pool = true, .pool_padding = padding}});
  }
  cases.push_back({{8, 8, 1, 1, 0}, 1, {.pool = true, .pool_padding = 1}});
  for (size_t i = 0; i < cases.size(); ++i) {
    for (const Norm norm : {Norm::none, Norm::frozen}) {
      SCOPED_TRACE(::testing::Message() << "case " << i << ", norm " << static_cast<int>(norm));
      for (const bool with_library : {false, true}) {
        const auto fusion = use_fusion(gpu_fusion_on_host(with_library));
        check_unit(cases[i], norm, at::kFloat, 1e-5);
        if (!with_library) check_unit(cases[i], norm, at::kBFloat16, 0.02);
      }
    }
  }
}

TEST(Unit, DoesNotHideNan) {
  at::Generator generator = at::detail::createCPUGenerator(0);
  const Unit unit{std::make_shared<Conv>(ConvShape{8, 8, 1, 1, 0}, true, generator)};
  for (const Fusion& fusion : {Fusion{}, gpu_fusion_on_host(false)}) {
    const auto chosen = use_fusion(fusion);
    for (const at::ScalarType precision : {at::kFloat, at::kBFloat16, at::kHalf}) {
      const at::Tensor input = at::ones({1, 8, 5, 5}, precision);
      input[0][0][1][1] = NAN;
      EXPECT_TRUE(unit(input).isnan().any().item<bool>());
      EXPECT_TRUE(unit(input, {.pool = true}).isnan().any().item<bool>());
    }
  }
}

}  // namespace
}  // namespace mri::testing
