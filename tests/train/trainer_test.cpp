#include "train/src/step/trainer.h"

#include "mri/train/fit.h"
#include "mri/volumes/read.h"
#include "tests/support/gpu_on_host.h"
#include "tests/support/noise_exams.h"
#include "tests/support/planned.h"
#include "tests/support/scratch.h"
#include "tests/support/stand_in.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

struct TrainerTest : ::testing::Test {
  TrainerTest() {
    options.model.encoder = "small";
    options.prepare.size = 32;
    options = with_defaults(options, log);
  }

  struct Epoch {
    PassFigures train, valid;
    at::Tensor weights;
    int steps = 0;
    int64_t read_backs = 0;
  };

  Epoch run_epoch(const Hardware& hardware, const Lap& lap = {}) {
    Trainer trainer = trainer_for(dataset, options, hardware, log);
    Epoch epoch;
    const int64_t before = read_backs();
    Pass pass = trainer.begin_training("");
    for (; !pass.done(); ++epoch.steps) trainer.step(pass, Schedule(options.learning), lap);
    epoch.train = pass.finish();
    epoch.valid = trainer.validate("");
    epoch.read_backs = read_backs() - before;
    epoch.weights = joined(trainer.learner().model.parameters());
    return epoch;
  }

  Scratch scratch;
  Log log;
  Dataset dataset = noise_exams(scratch.path(), {.train = 16, .valid = 8, .size = 32});
  FitOptions options;
};

TEST_F(TrainerTest, AnAcceleratorGivesTheCpusEpoch) {
  options.model.spatial_pooling = "mean";
  const Epoch on_cpu = run_epoch({});
  const Epoch on_device = run_epoch({stand_in});
  EXPECT_NEAR(on_device.train.loss, on_cpu.train.loss, 1e-4);
  EXPECT_NEAR(on_device.valid.loss, on_cpu.valid.loss, 1e-4);
  EXPECT_LT(relative_gap(on_device.weights, on_cpu.weights), 1e-2);
}

TEST_F(TrainerTest, AGpusFastPathsGiveTheCpusEpochWithoutReadBacks) {
  options.model.spatial_pooling = "mean";
  options.norm = NormMode::frozen;
  options.plan.batch_size = 5;
  const Epoch on_cpu = run_epoch({});
  const auto fusion = use_fusion(gpu_fusion_on_host(true, stand_in.type()));
  const Epoch on_device = run_epoch({.device = stand_in, .capture = capture_on_host});
  EXPECT_NEAR(on_device.valid.loss, on_cpu.valid.loss, 1e-4);
  EXPECT_LT(relative_gap(on_device.weights, on_cpu.weights), 1e-2);
  EXPECT_EQ(on_device.read_backs, 6);
  options.runtime.round_packs = false;
  const Epoch unrounded = run_epoch({.device = stand_in, .capture = capture_on_host});
  EXPECT_GT(on_device.train.batch_slices, unrounded.train.batch_slices);
  EXPECT_GT(on_device.valid.batch_slices, unrounded.valid.batch_slices);
}

TEST_F(TrainerTest, EveryKindOfTargetReplaysOnAnAcceleratorWithNoMoreReadBacks) {
  dataset = with_every_kind(dataset, options.data);
  options.model.spatial_pooling = "mean";
  options.norm = NormMode::frozen;
  options.plan.batch_size = 5;
  const Epoch on_cpu = run_epoch({});
  const Hardware with_graphs{.device = stand_in, .capture = capture_on_host};
  EXPECT_TRUE(trainer_for(dataset, options, with_graphs, log).replays_steps());
  const Epoch on_device = run_epoch(with_graphs);
  EXPECT_NEAR(on_device.valid.loss, on_cpu.valid.loss, 1e-3);
  EXPECT_EQ(on_device.read_backs, 6);
}

TEST_F(TrainerTest, AProgramsOwnVolumesTrainOutcomesWithCovariates) {
  Manifest manifest = with_every_kind(dataset, options.data).manifest;
  manifest.outcomes[1].times = {5};
  options.data = {};
  options.runtime.cache = scratch.path() / "cache";
  options.learning.epochs = 1;
  const VolumeSource source = [&](size_t exam, size_t /*series*/) {
    return read_volume(scratch.path() / fmt::format("{}a.npy", exam));
  };
  const FitResult result = fit(manifest, source, scratch.path() / "run", options, log);
  EXPECT_EQ(result.metrics.back(), "Concordance");
  const Predictions table = read_predictions(scratch.path() / "run/predictions.csv");
  double error = 0, known = 0;
  for (size_t row = 0; row < table.exams.size(); ++row) {
    if (std::isnan(table.exams[row].values[0])) continue;
    error += std::abs(table.predicted[row][0][0] - (40 + std::stod(table.exams[row].id)));
    ++known;
  }
  EXPECT_NEAR(score_outcomes(table).at(0).figures.at(0).estimate.value.value(), error / known, 1e-9);
  manifest.exams[3].values[1] = -1;
  EXPECT_THROW(fit(manifest, source, scratch.path() / "other", options, log), Error);
}

TEST_F(TrainerTest, ACheckpointsCopyIsOnTheHostAndItsOwn) {
  for (const at::Device device : {at::Device(at::kCPU), stand_in}) {
    const at::Tensor weights = at::ones({2, 3}).to(device);
    const NamedTensors copy = copy_to_host({{"weights", weights}});
    weights.zero_();
    EXPECT_TRUE(copy.at("weights").is_cpu() && copy.at("weights").equal(at::ones({2, 3})));
  }
}

TEST_F(TrainerTest, SegmentationRunsOnAnAcceleratorWithoutReadBacksInItsSteps) {
  dataset = with_masks(dataset, scratch.path());
  options = {};
  options.data.segment = true;
  options.prepare.size = 32;
  options.learning.lr = 1e-5;
  options = with_defaults(options, log);
  for (const PlanOptions& plan : {PlanOptions{Batching::packed, 1}, {Batching::padded, 8}}) {
    options.plan = plan;
    const Epoch on_device = run_epoch({stand_in});
    EXPECT_EQ(on_device.read_backs, 4);
    EXPECT_NEAR(on_device.valid.loss, run_epoch({}).valid.loss, 1e-3);
  }
}

TEST_F(TrainerTest, MasksWithLabelsAndEveryArtefactReplayWithNoMoreReadBacks) {
  dataset = with_masks_and_labels(dataset, scratch.path());
  options = {};
  options.data.with_masks = true;
  options.prepare.size = 32;
  options.learning.lr = 1e-5;
  options.plan.slice_budget = 12;
  options.augment = {
      .gamma = 0.3, .bias_field = 0.3, .noise = 0.1, .blur = 1, .low_resolution = 0.5, .warp = 0.05, .tilt = 10};
  options = with_defaults(options, log);
  const Hardware with_graphs{.device = stand_in, .capture = capture_on_host};
  EXPECT_TRUE(trainer_for(dataset, options, with_graphs, log).replays_steps());
  const Epoch on_cpu = run_epoch({}), on_device = run_epoch(with_graphs);
  EXPECT_NEAR(on_device.train.loss, on_cpu.train.loss, 1e-3);
  EXPECT_NEAR(on_device.valid.loss, on_cpu.valid.loss, 1e-3);
  EXPECT_EQ(on_device.read_backs, 6);
}

TEST_F(TrainerTest, OnAGpuNineInTenStepsOfSegmentationHaveOneShape) {
  options = {};
  options.data.segment = true;
  options.prepare.size = 8;
  options.model.widths = {8, 8};
  options = with_defaults(options, log);
  // As the hippocampus, as hearts, and far wider than either.
  for (const auto& [least, most] : {std::pair(24, 47), {6, 18}, {2, 100}}) {
    const Scratch own;
    dataset = with_masks(noise_exams(own.path(), {.train = 60, .size = 8, .min_depth = least, .max_depth = most}),
                         own.path());
    const ModelPlan plan = plan_as_given(dataset, options, {.capture = capture_on_host});
    Trainer trainer(dataset, plan, {.capture = capture_on_host}, log);
    ASSERT_TRUE(trainer.replays_steps());
    double steps = 0, of_one_shape = 0;
    for (Pass pass = trainer.begin_training(""); !pass.done(); ++steps)
      of_one_shape += pass.next()->slices.size(0) == plan.options.plan.slice_budget ? 1 : 0;
    EXPECT_GE(of_one_shape / steps, 0.9);
    RecordProperty(fmt::format("one_shape_{}_to_{}", least, most), fmt::to_string(of_one_shape / steps));
  }
}

TEST_F(TrainerTest, ReadBacksDoNotGrowWithSteps) {
  options.learning.ema = 0.9;
  options.learning.clip_norm = 1;
  options.sampling = {3, 0.3};
  for (const auto& [batching, storage, precision] : {std::tuple(Batching::packed, Storage::resident, at::kFloat),
                                                     {Batching::bucketed, Storage::streamed, at::kBFloat16},
                                                     {Batching::padded, Storage::resident, at::kHalf}}) {
    options.runtime.storage = storage;
    options.plan = {batching, 8};
    const Epoch few = run_epoch({stand_in, precision});
    options.plan = {batching, 2};
    const Epoch many = run_epoch({stand_in, precision});
    EXPECT_GE(many.steps, 2 * few.steps);
    EXPECT_EQ(many.read_backs, few.read_backs);
    // The loss, the AUC's counts and the logits, for each of the two passes.
    EXPECT_EQ(many.read_backs, 6);
  }
}

TEST_F(TrainerTest, TheStandInCatchesAPlantedItemAndAMisplacedTensor) {
  const at::Tensor on_device = at::ones({2}).to(stand_in);
  const Epoch planted = run_epoch({stand_in}, [&](std::string_view stage) {
    if (stage == "forward") on_device.sum().item<float>();
  });
  EXPECT_EQ(planted.read_backs, run_epoch({stand_in}).read_backs + planted.steps);
  EXPECT_THROW(on_device + at::ones({2}), c10::Error);
}

TEST_F(TrainerTest, AccumulatedPacksEqualOneLargeStep) {
  options.norm = NormMode::frozen;
  options.plan = {Batching::padded, 8};
  const at::Tensor whole = run_epoch({}).weights;
  options.plan = {Batching::padded, 2};
  EXPECT_GT(relative_gap(run_epoch({}).weights, whole), 1e-2);
  options.learning.accumulate = 4;
  EXPECT_LT(relative_gap(run_epoch({}).weights, whole), 1e-4);
}

TEST_F(TrainerTest, TheLossIsTheClassBalancedMeanOverKnownLabels) {
  const PassFigures train = run_epoch({}).train;
  double sum = 0;
  double known = 0;
  for (size_t label = 0; label < 2; ++label) {
    std::array<double, 2> losses = {};
    std::array<double, 2> counts = {};
    for (const auto& [exam, logits] : train.rows) {
      const float truth = dataset.manifest.exams[exam].labels[label];
      if (std::isnan(truth)) continue;
      const double probability = 1 / (1 + std::exp(-logits[label]));
      losses.at(truth == 1) -= std::log(truth == 1 ? probability : 1 - probability);
      ++counts.at(truth == 1);
    }
    sum += (losses[0] / counts[0] + losses[1] / counts[1]) / 2 * (counts[0] + counts[1]);
    known += counts[0] + counts[1];
  }
  EXPECT_NEAR(train.loss, sum / known, 1e-6);
}

}  // namespace
}  // namespace mri::testing
