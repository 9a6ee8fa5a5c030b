#include "train/src/inference/evidence.h"

#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/autograd/autograd.h>

#include "base/internal/png.h"
#include "models/internal/networks/blend.h"
#include "mri/models/aggregator.h"
#include "mri/train/fit.h"
#include "tests/support/noise_exams.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"
#include "train/internal/run/layout.h"
#include "train/src/step/trial.h"

namespace mri::testing {
namespace {

// The most that this thread's tensors took at once.
int64_t peak_bytes_of(const std::function<void()>& work) {
  struct Meter : c10::MemoryReportingInfoBase {
    void reportMemoryUsage(void* /*address*/, int64_t change, size_t /*allocated*/, size_t /*reserved*/,
                           c10::Device /*device*/) override {
      peak = std::max(peak, held += change);
    }
    [[nodiscard]] bool memoryProfilingEnabled() const override { return true; }

    int64_t held = 0, peak = 0;
  };
  const auto meter = std::make_shared<Meter>();
  const c10::DebugInfoGuard guard(c10::DebugInfoKind::PROFILER_STATE, meter);
  work();
  return meter->peak;
}

at::Tensor box_blurred_twice(at::Tensor pictures, int64_t radius) {
  for (int pass = 0; pass < 2; ++pass) {
    pictures = at::avg_pool2d(pictures, {1, 2 * radius + 1}, 1, {0, radius}, false, false);
    pictures = at::avg_pool2d(pictures, {2 * radius + 1, 1}, 1, {radius, 0}, false, false);
  }
  return pictures;
}

TEST(Evidence, ABlendsIsThatOfOneBackwardPassInAFractionOfItsMemory) {
  constexpr int size = 224, slices = 24;
  const ModelOptions ridge{.encoder = "small", .pooling = "layout", .spatial_pooling = "layout"};
  std::vector members(4, describe_classifier({.encoder = "small", .pooling = "mean"}, 1, {{}}));
  members.front() = describe_classifier(ridge, 1, {{}});
  Blend blend(describe_blend(members.front(), members), {});
  blend.eval();
  at::manual_seed(0);
  blend.weight.fill_(333)[0] = 1;  // so that the networks count for as much as the wide head
  for (const at::Tensor& parameter : blend.parameters()) parameter.detach().add_(0.02 * at::randn_like(parameter));
  const Scratch scratch;
  BatchShape shape = shape_for(with_masks(noise_exams(scratch.path()), scratch.path()), size, false);
  shape.slices = slices;
  Batch batch = trial_batch(shape, {}, 0);
  batch.slices = at::randn_like(batch.slices);

  at::Tensor gradient;
  const int64_t at_once = peak_bytes_of([&] {
    Batch traced = batch;
    traced.slices = batch.slices.detach().requires_grad_();
    gradient = torch::autograd::grad({blend.forward(traced)}, {traced.slices})[0];
  });
  const at::Tensor unusual = batch.slices - box_blurred_twice(batch.slices, size / 12 + 1);
  const at::Tensor heat = box_blurred_twice(gradient * unusual, size / 96 + 1).squeeze(1).relu();

  Evidence whole;
  EXPECT_LT(2 * peak_bytes_of([&] { whole = find_evidence({&blend}, batch, {0}).front(); }), at_once);
  const at::Tensor peaks = (whole.shares / whole.shares.max()).view({-1, 1, 1});
  EXPECT_LT(largest_gap(whole.heat, heat / heat.amax({1, 2}, true) * peaks), 1e-3);
}

// It calls `when_drawn` before the input's gradient is taken, which only a picture does.
class WatchedEncoder : public Encoder {
 public:
  explicit WatchedEncoder(std::function<void()> when_drawn)
      : when_drawn_(std::move(when_drawn)), weight_(register_parameter("weight", 0.2 * at::randn({8, 1, 3, 3}))) {}

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override {
    if (slices.requires_grad()) when_drawn_();
    return at::conv2d(slices, weight_, {}, 2).relu();
  }
  [[nodiscard]] int64_t width() const override { return 8; }

 private:
  std::function<void()> when_drawn_;
  at::Tensor weight_;
};

TEST(Pictures, OneThatFailsOrGetsTheProcessKilledCostsNeitherRunNorReport) {
  if (!can_encode_png()) GTEST_SKIP() << "this build draws no pictures";
  const Scratch scratch;
  noise_exams(scratch.path(), {.train = 8, .valid = 8});
  const std::filesystem::path run = scratch / "run";
  bool was_safe = false;
  FitOptions options;
  options.prepare.size = 16;
  options.learning.epochs = 1;
  options.runtime.cache = scratch / "cache";
  options.model.custom_encoder = [&](int /*channels*/) {
    return std::make_shared<WatchedEncoder>([&] {
      was_safe = read_record(run).value().finished && std::filesystem::exists(run / "report.html");
      throw std::bad_alloc();
    });
  };
  RecordingLog log;
  EXPECT_EQ(fit(scratch / "manifest.csv", run, options, log).models.size(), 1);
  EXPECT_TRUE(was_safe);
  EXPECT_THAT(log.warnings, ::testing::HasSubstr("The report has no pictures (std::bad_alloc)"));
  EXPECT_THAT(read_file(run / "report.html"), ::testing::HasSubstr("Methods"));
}

}  // namespace
}  // namespace mri::testing
