#include <torch/csrc/autograd/autograd.h>

#include "models/internal/files/weights.h"
#include "models/internal/fusion/stack_unit.h"
#include "models/internal/layers/neighbours.h"
#include "models/internal/networks/measurements.h"
#include "mri/models/description.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/tensors.h"
#include "train/src/step/trial.h"

namespace mri::testing {
namespace {

TEST(Neighbours, GiveA3DConvolutionThatStopsAtEachStacksEdge) {
  const std::vector<int64_t> depths = {5, 1, 9, 2};
  const at::Tensor owners = at::repeat_interleave(at::tensor(depths));
  for (const int64_t reach : {1, 4, 20}) {
    at::manual_seed(reach);
    const at::Tensor maps = at::randn({17, 3, 6, 7}).requires_grad_(), weight = at::randn({4, 3, 3, 3, 3});
    const at::Tensor ours =
        at::conv2d(between_neighbours(maps, owners, reach), weight.transpose(1, 2).flatten(1, 2), {}, 1, 1);
    std::vector<at::Tensor> stacks = maps.split_with_sizes(depths);
    for (at::Tensor& stack : stacks)
      stack = at::conv3d(stack.transpose(0, 1).unsqueeze(0), weight, {}, 1, {reach, 1, 1}, {reach, 1, 1})[0].transpose(
          0, 1);
    const at::Tensor expected = at::cat(stacks), pull = at::randn_like(expected);
    EXPECT_LT(largest_gap(ours, expected), 1e-4);
    EXPECT_LT(largest_gap(torch::autograd::grad({ours}, {maps}, {pull})[0],
                          torch::autograd::grad({expected}, {maps}, {pull})[0]),
              1e-4);
  }
}

TEST(StackUnit, IsInstanceNormalisationOfEachStackOnEitherPath) {
  const std::vector<int64_t> depths = {5, 1, 3};
  const at::Tensor owners = at::repeat_interleave(at::tensor(depths)) * 7;
  at::Generator generator = at::detail::createCPUGenerator(0);
  torch::nn::Module module;
  const StackUnit unit(module, {16, 16, 3, 1, 1}, generator);
  NamedTensors state = state_of(module);
  state["norm.weight"].normal_(1, 0.3, generator);
  state["norm.bias"].normal_(0, 0.3, generator);
  const at::Tensor maps =
      (at::randn({9, 16, 6, 7}, generator) + 1).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
  std::vector<at::Tensor> stacks = at::conv2d(maps, state["conv.weight"], {}, 1, 1).split_with_sizes(depths);
  for (at::Tensor& stack : stacks)
    stack =
        at::group_norm(stack.transpose(0, 1).unsqueeze(0).contiguous(), 16, state["norm.weight"], state["norm.bias"])[0]
            .transpose(0, 1);
  const at::Tensor expected = (at::cat(stacks) + maps).relu(), pull = at::randn(expected.sizes(), generator);
  const at::Tensor gradient = torch::autograd::grad({expected}, {maps}, {pull})[0];
  for (const bool fuses : {true, false}) {
    const auto fusion = use_fusion({.layers = fuses});
    const at::Tensor ours = unit(maps, owners, maps);
    EXPECT_LT(largest_gap(ours, expected), 1e-4);
    EXPECT_LT(largest_gap(torch::autograd::grad({ours}, {maps}, {pull})[0], gradient), 1e-4);
  }
}

TEST(ResidualUNet, SlabsGiveTheWholeScansOutputs) {
  const at::NoGradGuard no_grad;
  for (const char* encoder : {"resunet", "resnet3d"}) {
    const ModelOptions options{
        .encoder = encoder, .widths = {8, 8, 16}, .reach = {1, 1, 2}, .unet_norm = UNetNorm::batch};
    const ModelDescription description = with_residual_unet(describe_classifier(options, 1, {{}}), options, 2);
    const std::shared_ptr<Model> model = make_model(description, {});
    model->eval();
    const Batch batch = trial_batch({.slices = 90, .size = 16, .slots = 2, .series = 1, .labels = 1}, {}, 0);
    const Outputs whole = model->outputs(batch);
    model->slices_at_once = 2 * model->slices_in_view() + 7;
    ASSERT_LT(model->slices_at_once, 90);
    const Outputs in_slabs = model->outputs(batch);
    EXPECT_LT(relative_gap(in_slabs.mask_logits.at(0), whole.mask_logits.at(0)), 1e-6);
    EXPECT_LT(relative_gap(in_slabs.logits, whole.logits), 1e-5);
  }
}

TEST(Measurements, AreAmountsTotalsAndShares) {
  // Two series of two classes.
  const at::Tensor measured = measurements_of(at::tensor({30.0F, 10.0F, 20.0F, 0.0F}).view({1, 2, 2}));
  EXPECT_LT(largest_gap(measured[0], at::tensor({30.0, 10.0, 20.0, 0.0, 40.0, 20.0, 0.6, 1.0, 0.75, 1.0})), 1e-5);
}

}  // namespace
}  // namespace mri::testing
