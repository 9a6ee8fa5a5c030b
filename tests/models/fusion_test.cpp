#include <torch/csrc/autograd/autograd.h>

#include "models/internal/fusion/fusion.h"

#include <map>

#include "mri/models/classifier.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

using JobKind = cuda::LayerJob::Kind;

TEST(Fusion, SoundKernelsAreKeptInEveryPrecision) {
  for (const Fusion& wanted : {Fusion{}, gpu_fusion_on_host(true)}) {
    for (const at::ScalarType precision : {at::kFloat, at::kBFloat16, at::kHalf}) {
      RecordingLog log;
      const Fusion kept = checked_fusion(wanted, at::kCPU, precision, log);
      EXPECT_TRUE(kept.layers && kept.pooling && kept.convolve_and_rectify == wanted.convolve_and_rectify);
      EXPECT_EQ(log.warnings, "");
    }
  }
}

template <JobKind faulty>
void lose_the_last_slice(const cuda::LayerJob& given) {
  cuda::LayerJob job = given;
  job.slices -= job.kind == faulty ? 1 : 0;
  run_job_on_host(job);
}

TEST(Fusion, AFaultyKernelAloneIsDroppedWithAWarning) {
  for (const auto& [kernel, in_pooling] : {std::pair(&lose_the_last_slice<JobKind::activate>, false),
                                           {&lose_the_last_slice<JobKind::activate_gradient>, false},
                                           {&lose_the_last_slice<JobKind::pool_gradient>, true}}) {
    RecordingLog log;
    const Fusion kept = checked_fusion({.run_job = kernel, .device = at::kCPU}, at::kCPU, at::kBFloat16, log);
    EXPECT_EQ(kept.pooling, !in_pooling);
    EXPECT_EQ(kept.layers, in_pooling);
    EXPECT_THAT(log.warnings,
                ::testing::HasSubstr(in_pooling ? "max pool and ReLU differs" : "shortcut and ReLU differs"));
  }
}

TEST(Fusion, OurKernelTakesOverFromALibraryThatFails) {
  Fusion wanted = gpu_fusion_on_host(false);
  wanted.convolve_and_rectify = [](const at::Tensor&, const at::Tensor&, const at::Tensor&, const at::Tensor&, int64_t,
                                   int64_t) -> at::Tensor { TORCH_CHECK(false, "no engine"); };
  RecordingLog log;
  const Fusion kept = checked_fusion(wanted, at::kCPU, at::kBFloat16, log);
  EXPECT_TRUE(kept.layers && kept.pooling && kept.convolve_and_rectify == nullptr);
  EXPECT_THAT(log.warnings, ::testing::HasSubstr("cuDNN's fused convolution failed (no engine)"));
}

TEST(Fusion, EachSwitchReachesItsOwnLayersOfTheDefaultModel) {
  static std::map<JobKind, int> jobs;
  Classifier model({.encoder = "resnet18", .freeze_norm = true}, 1, {{"x"}}, 0);
  const auto count = [&](bool layers, bool pooling) {
    jobs.clear();
    const auto fusion = use_fusion({layers, pooling,
                                    [](const cuda::LayerJob& job) {
                                      ++jobs[job.kind];
                                      run_job_on_host(job);
                                    },
                                    at::kCPU});
    model.encoder().forward(at::ones({1, 1, 32, 32}), {});
    return std::pair(jobs[JobKind::activate], jobs[JobKind::pool]);
  };
  EXPECT_EQ(count(true, true), std::pair(19, 1));
  EXPECT_EQ(count(false, true), std::pair(0, 1));
  EXPECT_EQ(count(true, false), std::pair(19, 0));
}

TEST(ResNet, InPiecesItGivesTheGradientOfItsSlicesOneByOne) {
  Classifier model({.encoder = "resnet18", .freeze_norm = true}, 1, {{"x"}}, 0);
  at::manual_seed(0);
  const int threads = at::get_num_threads();
  const auto restore = c10::make_scope_exit([&] { at::set_num_threads(threads); });
  at::set_num_threads(1);  // since a piece grows with the threads
  const at::Tensor slices = at::randn({5, 1, 224, 224});
  ASSERT_LT(slices_a_piece(slices), 5);
  const auto gradient = [&](const at::Tensor& some) {
    return joined(
        torch::autograd::grad({model.encoder().forward(some, {}).square().sum()}, model.encoder().parameters()));
  };
  at::Tensor sum = at::zeros({}, at::kDouble);
  for (const at::Tensor& slice : slices.split(1)) sum = sum + gradient(slice);
  EXPECT_LT(relative_gap(gradient(slices), sum), 1e-3);
}

}  // namespace
}  // namespace mri::testing
