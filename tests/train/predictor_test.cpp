#include "mri/train/predictor.h"

#include "mri/train/config.h"
#include "mri/train/fit.h"
#include "mri/train/inspect.h"
#include "mri/train/predict.h"
#include "mri/volumes/read.h"
#include "tests/support/noise_exams.h"
#include "tests/support/scratch.h"

namespace mri::testing {
namespace {

std::vector<double> voxels_of(const Volume& volume) {
  return std::visit([](const auto& voxels) { return std::vector<double>(voxels.begin(), voxels.end()); },
                    volume.voxels);
}

struct PredictorTest : ::testing::Test {
  PredictorTest() {
    options.prepare.size = 16;
    options.learning.epochs = 2;
    options.report = false;
    options.runtime.cache = predicting.runtime.cache = scratch / "cache";
    options.runtime.precision = predicting.runtime.precision = Precision::fp32;
  }

  Scratch scratch;
  Log log;
  Dataset dataset = noise_exams(scratch.path());
  std::filesystem::path data = scratch / "manifest.csv", run = scratch / "run";
  FitOptions options;
  PredictOptions predicting;
};

TEST_F(PredictorTest, ExamsFromMemoryScoreAsTheirFilesOnceTheRunIsGone) {
  options.model.encoder = "small";
  options.data.folds = 2;
  fit(data, run, options, log);
  const Predictions expected = predict(run, data, predicting, log);
  Predictor predictor(run, predicting, log);
  const VolumeSource source = [&](size_t exam, size_t series) -> std::optional<Volume> {
    const auto file = scratch / fmt::format("{}{}.npy", exam, predictor.learned().series[series]);
    return exists(file) ? std::optional(read_volume(file)) : std::nullopt;
  };
  remove_all(run);
  remove_all(scratch / "cache");

  const Predicted actual = predictor.predict(dataset.manifest.exams, source, {.explanations = true});
  EXPECT_FALSE(exists(scratch / "cache"));
  ASSERT_EQ(actual.scores.exams.size(), 14);
  for (size_t exam = 0; exam < 14; ++exam) {
    EXPECT_THAT(actual.scores.probabilities[exam],
                ::testing::Pointwise(::testing::DoubleNear(1e-4), expected.probabilities[exam]));
  }
  EXPECT_EQ(actual.scores.thresholds, expected.thresholds);
  EXPECT_EQ(actual.explanations.size(), 2 * (14 + 10));
  for (const Explanation& own : actual.explanations) {
    EXPECT_EQ(own.shares.size(), dataset.stacks[own.exam][own.series].depth);
    EXPECT_EQ(own.heat.grid.shape, source(own.exam, own.series)->grid.shape);
  }
  EXPECT_THAT(error_of([&] { predictor.predict(*source(0, 0)); }), ::testing::HasSubstr("several series"));
  EXPECT_THAT(error_of([&] { predictor.predict(data, {.masks = true}); }), ::testing::HasSubstr("gives no masks"));
}

TEST_F(PredictorTest, OnePassGivesTheScoresAndTheMaskThatTheFilesWould) {
  std::string table = "id,path,mask,split,x\n";
  for (int exam = 0; exam < 14; ++exam) {
    Volume mask = read_volume(scratch / fmt::format("{}a.npy", exam));
    std::vector<uint8_t> bright;
    for (const double grey : voxels_of(mask)) bright.push_back(grey > (exam % 4 == 1 ? 2000 : 128) ? 3 : 0);
    mask.voxels = bright;
    write_npy(scratch / fmt::format("{}m.npy", exam), mask);
    table += fmt::format("{0},{0}a.npy,{0}m.npy,{1},{2}\n", exam, exam < 10 ? "train" : "valid", exam % 2);
  }
  write_file(data, {table});
  options.data.with_masks = true;
  options.model.widths = {8, 8};
  options.learning.epochs = 6;
  fit(data, run, options, log);

  Predictor predictor(run, predicting, log);
  const Predicted from_file = predictor.predict(scratch / "12a.npy", {.mask_folder = scratch / "masks"});
  const Predicted from_memory = predictor.predict(read_volume(scratch / "12a.npy"), {.masks = true});
  EXPECT_NEAR(from_memory.scores.logits.at(0).at(0), from_file.scores.logits.at(0).at(0), 1e-4);
  const std::vector<double> mask = voxels_of(from_memory.masks.at(0).mask);
  EXPECT_EQ(mask, voxels_of(read_volume(scratch / "masks/12a.nii.gz")));
  EXPECT_EQ(std::set(mask.begin(), mask.end()), (std::set<double>{0, 3}));
}

TEST_F(PredictorTest, AProgramReadsARunsConfigAndInspectsItsData) {
  options.model.encoder = "small";
  options.learning.lr = 0.0123;
  fit(data, run, options, log);
  const FitOptions stored = read_config(run / "config.toml");
  EXPECT_EQ(stored.learning.lr, 0.0123);
  EXPECT_EQ(stored.model.encoder, "small");

  std::filesystem::remove(scratch / "3a.npy");
  const Inspected found = inspect(data, {.prepare = stored.prepare, .cache = scratch / "cache"}, log);
  EXPECT_EQ(
      std::ranges::count_if(found.problems, [](const DataProblem& own) { return own.stops_fit && own.exam == "3"; }),
      1);
}

}  // namespace
}  // namespace mri::testing
