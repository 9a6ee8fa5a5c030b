// What only a GPU would meet, as far as a host can show it.

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "batching/internal/augment.h"
#include "batching/src/render/render.h"
#include "mri/models/classifier.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/noise_exams.h"
#include "tests/support/planned.h"
#include "tests/support/scratch.h"
#include "tests/support/stand_in.h"
#include "tests/support/tensors.h"
#include "train/src/step/trainer.h"

namespace mri::testing {
namespace {

using ::testing::HasSubstr;

TEST(UnusedGpu, EachCauseIsNamed) {
  const auto cause = [](const cuda::Survey& survey, bool driver_is_loaded = true) {
    return why_gpu_is_unused(survey, driver_is_loaded).value_or("none");
  };
  const std::string insufficient = "CUDA driver version is insufficient for CUDA runtime version";
  EXPECT_THAT(cause({}), HasSubstr("a build for CPUs"));
  EXPECT_THAT(cause({0, 13000, 12020, insufficient}),
              HasSubstr("too old: it supports CUDA 12.2, and this build needs 13.0. Update it, or build with"));
  EXPECT_THAT(cause({0, 13000, 11040, insufficient}, false), ::testing::EndsWith("needs 13.0. Update it"));
  // CUDA gives the same error for a driver that it cannot find.
  EXPECT_THAT(cause({0, 13000, 0, insufficient}), HasSubstr("libcuda.so.1, was not found"));
  EXPECT_THAT(cause({0, 12090, 12020, "no CUDA-capable device is detected"}), HasSubstr("no CUDA-capable device"));
  EXPECT_EQ(cause({}, false), "none");
  EXPECT_EQ(cause({0, 13000, 0, insufficient}, false), "none");
  EXPECT_EQ(cause({1, 13000, 13000}), "none");
}

// As a GPU's, it hands a freed block of the size out again. Which one malloc takes depends on all that came before.
class ReusingAllocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex);
    auto freed_block = freed.extract(bytes);
    void* block = freed_block.empty() ? std::memset(c10::alloc_cpu(bytes + 1), 0, bytes) : freed_block.mapped();
    sizes[block] = bytes;
    return {block, block, &give_back, at::kCPU};
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &give_back; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  static void give_back(void* block) {
    const std::scoped_lock lock(mutex);
    freed.emplace_hint(freed.lower_bound(sizes.at(block)), sizes.at(block), block);  // the next to go out
  }

  static inline std::mutex mutex;
  static inline std::multimap<size_t, void*> freed;
  static inline std::map<void*, size_t> sizes;
};

TEST(FusedConvolution, TheCheckCatchesOneThatReadsUninitialisedMemory) {
  static ReusingAllocator reusing;
  c10::Allocator* usual = c10::GetCPUAllocator();
  c10::SetCPUAllocator(&reusing);
  const auto restore = c10::make_scope_exit([&] { c10::SetCPUAllocator(usual); });
  Fusion wanted = gpu_fusion_on_host(false);
  // As cudnn_convolution_relu does.
  wanted.convolve_and_rectify = [](const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                                   const at::Tensor& residual, int64_t stride, int64_t padding) {
    const at::Tensor unwritten = at::empty_like(residual);
    return convolve_and_rectify_on_host(input, weight, bias, residual + 0 * unwritten, stride, padding);
  };
  RecordingLog log;
  EXPECT_EQ(checked_fusion(wanted, at::kCPU, at::kBFloat16, log).convolve_and_rectify, nullptr);
  EXPECT_THAT(log.warnings, HasSubstr("cuDNN's fused convolution differs"));
}

TEST(FusedConvolution, ItGetsOnlyLayersWithAShortcutInTheCheckedPrecision) {
  static int library_jobs = 0, own_jobs = 0;
  Fusion wanted = gpu_fusion_on_host(false);
  wanted.run_job = [](const cuda::LayerJob& job) {
    ++own_jobs;
    run_job_on_host(job);
  };
  wanted.convolve_and_rectify = [](const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                                   const at::Tensor& residual, int64_t stride, int64_t padding) {
    ++library_jobs;
    return convolve_and_rectify_on_host(input, weight, bias, residual, stride, padding);
  };
  Log log;
  const auto fusion = use_fusion(checked_fusion(wanted, at::kCPU, at::kBFloat16, log));
  const auto calls = [&](const char* encoder, at::ScalarType precision) {
    library_jobs = own_jobs = 0;
    Classifier({.encoder = encoder, .freeze_norm = true}, 1, {{"x"}}, 0)
        .encoder()
        .forward(at::ones({1, 1, 64, 64}, precision), {});
    return std::pair(library_jobs, own_jobs);
  };
  // Of its 20 convolutions, those that end its eight blocks.
  EXPECT_EQ(calls("resnet18", at::kBFloat16), std::pair(8, 12));
  EXPECT_EQ(calls("alexnet", at::kBFloat16), std::pair(0, 5));
  EXPECT_EQ(calls("resnet18", at::kFloat), std::pair(0, 0));
}

// With the 10 bits of mantissa that TF32 keeps of each operand.
at::Tensor bmm_in_tf32(const at::Tensor& left, const at::Tensor& right) {
  const auto rounded = [](const at::Tensor& exact) { return exact.cpu().to(at::kHalf).to(at::kFloat); };
  return at::bmm(rounded(left), rounded(right)).to(stand_in);
}

TEST(Tf32, TheInputKernelsReferenceAndTheMasksStayExact) {
  torch::Library rounding(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  rounding.impl("bmm", bmm_in_tf32);
  const Render sound = [](const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                          at::ScalarType precision) {
    return fused_render(at::kCPU)(store.cpu(), rows.cpu(), transforms.cpu(), precision).to(stand_in);
  };
  RecordingLog log;
  EXPECT_EQ(checked_render(sound, at::TensorOptions(stand_in).dtype(at::kByte), 224, at::kFloat, log), sound);
  EXPECT_EQ(log.warnings, "");

  const at::Tensor masks = (at::arange(224 * 224) % 3).view({1, 224, 224}).to(at::kByte);
  const at::Tensor turn = at::tensor({0.93F, 0.31F, 0.07F, -0.31F, 0.93F, 0.02F}).view({1, 6});
  EXPECT_TRUE(warp_masks(masks.to(stand_in), turn.to(stand_in)).cpu().equal(warp_masks(masks, turn)));
}

TEST(ValidationSlabs, TheyFitBesideTheGraphOrTheGraphGoes) {
  const Scratch scratch;
  const NoiseOptions deep{.train = 4, .valid = 1, .size = 32, .min_depth = 200, .max_depth = 200};
  const Dataset dataset = with_masks(noise_exams(scratch.path(), deep), scratch.path());
  FitOptions options;
  options.data.segment = true;
  options.prepare.size = 32;
  options.model.widths = {8, 8};
  options.sampling.slices = 4;
  options.plan.batch_size = 1;
  options.runtime.storage = Storage::streamed;
  options.memory_gb = 1;
  RecordingLog log;
  options = with_defaults(options, log);
  // The slices at once of a trainer whose graph leaves so many bytes, or 0 if it gives the graph up.
  const auto slab_beside = [&](int64_t bytes_left) {
    int64_t pool = 0;
    const Hardware hardware{.device = stand_in,
                            .capture =
                                [&](const std::function<void()>& work) {
                                  pool = 1'000'000'000 - bytes_left;
                                  return capture_on_host(work);
                                },
                            .held_bytes = [&](at::Device) { return pool; }};
    const Trainer trainer = trainer_for(dataset, options, hardware, log);
    return trainer.replays_steps() ? trainer.learner().model.slices_at_once : 0;
  };
  EXPECT_GE(slab_beside(1'000'000'000), 200);
  const int64_t thinner = slab_beside(20'000'000);
  EXPECT_TRUE(thinner > 0 && thinner < 200) << thinner;
  EXPECT_EQ(log.warnings, "");
  EXPECT_EQ(slab_beside(1'000'000), 0);
  EXPECT_THAT(log.warnings, HasSubstr("does not fit in memory beside validation"));
}

}  // namespace
}  // namespace mri::testing
