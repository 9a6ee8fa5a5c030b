#include <torch/nn/utils/clip_grad.h>
#include <torch/optim/adamw.h>

#include "models/internal/files/weights.h"
#include "mri/models/classifier.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"
#include "train/src/planning/choices.h"
#include "train/src/step/filler.h"
#include "train/src/step/memory.h"
#include "train/src/step/replay.h"

namespace mri::testing {
namespace {

using ::testing::HasSubstr;

at::Tensor toy_loss(const at::Tensor& weights, int step) { return (weights * (step + 1)).sin().sum(); }

TEST(AdamW, EqualsLibtorchsOnSummedAndClippedGradients) {
  for (const bool scale_loss : {false, true}) {
    at::manual_seed(0);
    const at::Tensor ours = at::randn({4, 3, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
    const at::Tensor theirs = ours.detach().contiguous().requires_grad_();
    AdamW optimizer({{{{"w", ours}}, 1}}, {.weight_decay = 0.1, .clip_norm = 20, .scale_loss = scale_loss});
    torch::optim::AdamW reference({theirs}, torch::optim::AdamWOptions(0.01).weight_decay(0.1));
    optimizer.set_rate(0.01);
    for (int step = 0; step < 10; step += 2) {
      optimizer.add_gradient(toy_loss(ours, step));
      optimizer.add_gradient(toy_loss(ours, step + 1));
      optimizer.update();
      reference.zero_grad();
      (toy_loss(theirs, step) + toy_loss(theirs, step + 1)).backward();
      torch::nn::utils::clip_grad_norm_(theirs, 20);
      reference.step();
    }
    EXPECT_LT(largest_gap(ours, theirs), 1e-6);
  }
}

// By a decomposition, where Muon iterates on products.
at::Tensor with_muons_singular_values(const at::Tensor& matrix) {
  auto [left, values, right] = at::linalg_svd(matrix.to(at::kDouble) / matrix.norm(), false);
  for (int step = 0; step < 5; ++step) values = 3.4445 * values - 4.775 * values.pow(3) + 2.0315 * values.pow(5);
  return (left * values).mm(right).to(at::kFloat);
}

TEST(Muon, StepsAlongNesterovsMomentumWithLevelledSingularValues) {
  for (const int64_t out : {4, 40}) {
    at::manual_seed(0);
    const at::Tensor ours = at::randn({out, 3, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
    at::Tensor expected = ours.detach().contiguous().clone(), momentum = at::zeros_like(expected);
    AdamW optimizer({{{{"w", ours}}, 1}}, {.weight_decay = 0.1, .scale_loss = true, .muon = true});
    optimizer.set_rate(0.01);
    for (int step = 0; step < 4; ++step) {
      optimizer.add_gradient(toy_loss(ours, step));
      optimizer.update();
      const at::Tensor gradient = (step + 1) * (expected * (step + 1)).cos();
      momentum = 0.95 * momentum + gradient;
      const at::Tensor direction = with_muons_singular_values((gradient + 0.95 * momentum).flatten(1));
      expected = expected * (1 - 0.01 * 0.1) -
                 0.01 * 0.2 * std::sqrt(std::max<int64_t>(out, 12)) * direction.view_as(expected);
    }
    EXPECT_LT(largest_gap(ours, expected), 1e-5);
    // An overflow in fp16.
    const at::Tensor before = ours.detach().clone();
    optimizer.add_gradient(ours.to(at::kHalf).to(at::kFloat).sum() * 3);
    optimizer.update();
    EXPECT_TRUE(ours.equal(before) && optimizer.state().at("mean.w").isfinite().all().item<bool>());
  }
}

TEST(AdamW, AnOverflowInFp16SkipsTheUpdateAndHalvesTheScale) {
  const at::Tensor weights = at::ones({3}).requires_grad_();
  AdamW optimizer({{{{"w", weights}}, 1}}, {.scale_loss = true});
  optimizer.set_rate(0.1);
  const auto step = [&] {
    // Its scaled gradient exceeds fp16's 65,504 until the scale is down to 16,384.
    optimizer.add_gradient(weights.to(at::kHalf).to(at::kFloat).sum() * 3);
    optimizer.update();
  };
  for (const float scale : {32768.0F, 16384.0F}) {
    step();
    EXPECT_EQ(optimizer.state().at("loss_scale").item<float>(), scale);
    EXPECT_TRUE(weights.equal(at::ones({3})));
  }
  // Adam's first step is exactly the rate, so the skipped ones were not counted.
  step();
  EXPECT_LT(largest_gap(weights, at::full({3}, 0.9)), 1e-6);
  for (int i = 0; i < 1999; ++i) step();
  EXPECT_EQ(optimizer.state().at("loss_scale").item<float>(), 32768);
}

TEST(Precision, FollowsTheCard) {
  EXPECT_EQ(choose_precision(Precision::automatic, cuda::Card{"H100", true, true}).first, Precision::bf16);
  EXPECT_EQ(choose_precision(Precision::automatic, cuda::Card{"RTX 2070", false, true}).first, Precision::fp16);
  EXPECT_EQ(choose_precision(Precision::automatic, cuda::Card{"GTX 1080", false, false}).first, Precision::fp32);
  EXPECT_THAT(error_of([] { choose_precision(Precision::bf16, cuda::Card{"RTX 2070", false, true}); }),
              HasSubstr("RTX 2070"));
}

struct LearnerTest : ::testing::Test {
  LearnerTest() {
    learner.optimizer.set_rate(1);
    learner.add_gradient(trial_batch(shape, {}, 9));
    learner.update();
    state_before = joined(learner.all_tensors());
    random_before = random_state();
  }

  static at::Tensor random_state() { return at::globalContext().defaultGenerator(at::kCPU).get_state(); }

  void expect_no_trace() {
    EXPECT_TRUE(joined(learner.all_tensors()).equal(state_before));
    EXPECT_TRUE(random_state().equal(random_before));
  }

  BatchShape shape{.slices = 12, .size = 32, .slots = 3, .series = 1, .labels = 2};
  Classifier model{{.encoder = "small"}, 1, {{"x"}, {"y"}}, 0};
  Learner learner{
      model,
      [](const Outputs& outputs, const Batch& batch) { return (outputs.logits - batch.labels).square().sum(); },
      {.lr = 0.003, .encoder_lr = 0.001, .weight_decay = 0, .ema = 0.5},
      false};
  RecordingLog log;
  at::Tensor state_before, random_before;
};

TEST_F(LearnerTest, TheEncoderHasItsOwnRate) {
  // Adam's first step is exactly the rate.
  const NamedTensors first = state_of(Classifier({.encoder = "small"}, 1, {{"x"}, {"y"}}, 0));
  for (const auto& [name, rate] : {std::pair("encoder.conv2.weight", 0.001), {"head.weight", 0.003}})
    EXPECT_NEAR(largest_gap(state_of(model).at(name), first.at(name)), rate, 1e-6);
}

TEST_F(LearnerTest, TheAverageFollowsTheWeightsAndSwapsIn) {
  at::Tensor expected = joined({weights_in(learner.state()).at("head.weight")});
  for (int updates = 2; updates < 14; ++updates) {
    learner.add_gradient(trial_batch(shape, {}, updates));
    learner.update();
    const double decay = std::min(0.5, (1.0 + updates) / (10 + updates));
    expected = decay * expected + (1 - decay) * joined({state_of(model).at("head.weight")});
  }
  const at::Tensor before = joined(learner.all_tensors());
  ASSERT_GT(largest_gap(state_of(model).at("head.weight").flatten(), expected), 1e-4);
  learner.swap_average();
  EXPECT_LT(largest_gap(state_of(model).at("head.weight").flatten(), expected), 1e-6);
  learner.swap_average();
  EXPECT_TRUE(joined(learner.all_tensors()).equal(before));
}

TEST_F(LearnerTest, AfterALossThatIsNotFiniteNothingChanges) {
  NamedTensors before = learner.state();
  for (auto& [name, tensor] : before) tensor = tensor.clone();
  Batch poisoned = trial_batch(shape, {}, 1);
  poisoned.slices[0].fill_(INFINITY);
  for (const Batch& batch : {poisoned, trial_batch(shape, {}, 2)}) {
    learner.add_gradient(batch);
    learner.update();
    EXPECT_TRUE(learner.optimizer.fault().isnan().item<bool>());
    for (const auto& [name, tensor] : learner.state())
      EXPECT_TRUE(name.ends_with("tracked") || tensor.equal(before.at(name))) << name;
  }
}

TEST_F(LearnerTest, AFaithfulReplayIsKeptAndLeavesNoTrace) {
  const auto replay = Replay::checked(learner, shape, {.capture = capture_on_host}, log);
  ASSERT_NE(replay, nullptr) << log.warnings;
  expect_no_trace();

  const Batch batch = trial_batch(shape, {}, 4);
  ASSERT_TRUE(replay->takes(batch));
  EXPECT_TRUE(replay->add_gradient(batch).logits.equal(learner.add_gradient(batch).logits));
  ++shape.slices;
  EXPECT_FALSE(replay->takes(trial_batch(shape, {}, 4)));
}

TEST_F(LearnerTest, AFaultyReplayIsDroppedWithAWarningAndLeavesNoTrace) {
  // The step is captured first and the update second; each in turn replays as nothing.
  for (const auto& [broken, symptom] : {std::pair(0, "other logits"), std::pair(1, "other weights")}) {
    int captured = 0;
    const Capture faulty = [&](const std::function<void()>& work) {
      work();
      return captured++ == broken ? [] {} : work;
    };
    EXPECT_EQ(Replay::checked(learner, shape, {.capture = faulty}, log), nullptr);
    EXPECT_THAT(log.warnings, HasSubstr(symptom));
    expect_no_trace();
  }
  const Capture failing = [](const std::function<void()>& work) -> std::function<void()> {
    work();
    TORCH_CHECK(false, "not permitted when capturing");
  };
  EXPECT_EQ(Replay::checked(learner, shape, {.capture = failing}, log), nullptr);
  EXPECT_THAT(log.warnings, HasSubstr("not permitted when capturing"));
  expect_no_trace();
}

TEST_F(LearnerTest, AStepThatDrawsRandomNumbersGetsItsGraphAndLeavesNoTrace) {
  learner.loss = [](const Outputs& outputs, const Batch&) {
    return (at::dropout(outputs.logits, 0.5, true) - 1).square().sum();
  };
  EXPECT_NE(Replay::checked(learner, shape, {.capture = capture_on_host}, log), nullptr) << log.warnings;
  expect_no_trace();
}

TEST_F(LearnerTest, AGraphsTrialNeverPassesOnNothing) {
  // Its gradient overflows at the first loss scale, and then the update is skipped.
  Learner scaled(
      model, [](const Outputs& outputs, const Batch&) { return outputs.logits.to(at::kHalf).sum().to(at::kFloat) * 8; },
      {.lr = 0.003}, true);
  int captured = 0;
  const Capture without_update = [&](const std::function<void()>& work) {
    return captured++ == 1 ? [] {} : capture_on_host(work);
  };
  EXPECT_EQ(Replay::checked(scaled, shape, {.capture = without_update}, log), nullptr);
  EXPECT_THAT(log.warnings, HasSubstr("other weights"));
  EXPECT_NE(Replay::checked(scaled, shape, {.capture = capture_on_host}, log), nullptr);
  EXPECT_EQ(scaled.optimizer.state().at("loss_scale").item<float>(), 65536);

  learner.loss = [](const Outputs& outputs, const Batch&) { return 0 * outputs.logits.sum(); };
  EXPECT_EQ(Replay::checked(learner, shape, {.capture = capture_on_host}, log), nullptr);
  EXPECT_THAT(log.warnings, HasSubstr("cannot be checked"));
}

TEST_F(LearnerTest, PacksAreRoundedOnlyIfFillerCannotReachTheLoss) {
  EXPECT_FALSE(ignores_filler(learner, shape, {}, log));
  Classifier frozen({.encoder = "small", .freeze_norm = true}, 1, {{"x"}, {"y"}}, 0);
  Learner other(frozen, learner.loss, {.lr = 0.003}, false);
  EXPECT_TRUE(ignores_filler(other, shape, {}, log));
  EXPECT_EQ(log.warnings, "");
  other.loss = [](const Outputs& outputs, const Batch& batch) { return outputs.logits.sum() * batch.slices.var(); };
  EXPECT_FALSE(ignores_filler(other, shape, {}, log));
  EXPECT_THAT(log.warnings, HasSubstr("Filler changes"));
  expect_no_trace();
}

TEST_F(LearnerTest, TheMemoryTrialScalesWithSlicesAndLeavesNoTrace) {
  const Fits fits = memory_trial(learner, shape, {}, 0.1, 0);
  expect_no_trace();
  // A slice of 32 x 32 keeps its input and two copies of 3,840 activations, in float32: 35 kB.
  EXPECT_TRUE(fits(1000));
  EXPECT_FALSE(fits(2900));
}

TEST(Memory, AStepThatDoesNotFitIsRefusedOrSplit) {
  const std::vector<ExamDepth> depths(40, {30, 30, 1});
  FitOptions options;
  RecordingLog log;
  EXPECT_THAT(error_of([&] { fit_steps_in_memory(depths, 100, options, log); }),
              ::testing::ContainsRegex("240 slices.*--slice-budget 100 would"));
  options.shrink_to_fit = true;
  EXPECT_THAT(error_of([&] { fit_steps_in_memory({{101, 101, 1}}, 100, options, log); }), HasSubstr("even alone"));
  fit_steps_in_memory(depths, 100, options, log);
  EXPECT_EQ(options.plan.slice_budget, 80);
  EXPECT_EQ(options.learning.accumulate, 3);
}

TEST(Memory, ABudgetThatMayShrinkLeavesRoomForTheGraph) {
  RecordingLog log;
  const auto budget_for = [&](int depth, int64_t room, bool may_shrink) {
    FitOptions options;
    options.plan.slice_budget = 240;
    options.shrink_to_fit = may_shrink;
    fit_steps_in_memory(std::vector<ExamDepth>(40, {depth, depth, 1}), room, options, log,
                        /*with_graph=*/true);
    return options.plan.slice_budget;
  };
  EXPECT_EQ(budget_for(30, 480, true), 240);
  EXPECT_EQ(budget_for(30, 300, true), 120);
  EXPECT_EQ(budget_for(30, 300, false), 240);
  // Two of the deepest exam do not fit, so there can be no graph to make room for.
  EXPECT_EQ(budget_for(80, 130, true), 120);
}

TEST(Memory, EveryLibrarysWayOfRunningOutIsKnown) {
  const auto message_for = [](const char* text) {
    return error_of([&] { with_plain_errors([&] { TORCH_CHECK(false, text); }); });
  };
  for (const char* text :
       {"FIND was unable to find an engine to execute this computation after trying 3 plans.",
        "GET was unable to find an engine to execute this computation",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "CUDA error: out of memory"})
    EXPECT_THAT(message_for(text), HasSubstr("Lower --batch-size")) << text;
  EXPECT_EQ(message_for("CUDA error: misaligned address"), "CUDA error: misaligned address");
}

TEST(Processes, NeedACardEach) {
  EXPECT_NO_THROW(check_one_card_each({7, 3, 5}));
  EXPECT_THAT(error_of([] { check_one_card_each({7, 3, 7}); }), HasSubstr("3 processes were started on 2 GPUs"));
}

}  // namespace
}  // namespace mri::testing
