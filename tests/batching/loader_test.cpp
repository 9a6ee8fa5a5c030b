#include "mri/batching/loader.h"

#include <map>
#include <set>

#include "batching/src/render/artefacts.h"
#include "tests/support/noise_exams.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

struct LoaderTest : ::testing::Test {
  Scratch scratch;
  Dataset dataset = noise_exams(scratch.path(), {.train = 60});
  RecordingLog log;

  // By exam and series.
  std::map<std::pair<int, int>, at::Tensor> stacks_of_epoch(Loader& loader) {
    std::map<std::pair<int, int>, at::Tensor> stacks;
    for (const Batch& batch : next_epoch(loader)) {
      for (int stack = 0; stack < 2 * std::ssize(batch.exams); ++stack) {
        const at::Tensor slices =
            batch.slices.narrow(0, batch.offsets[stack].item<int64_t>(), batch.depths[stack].item<int64_t>());
        EXPECT_TRUE(slices.equal(batch.slices.index({batch.owners == stack})));
        EXPECT_TRUE(stacks.emplace(std::pair(batch.exams[stack / 2], stack % 2), slices).second);
      }
    }
    EXPECT_EQ(stacks.size(), 2 * dataset.stacks.size());
    return stacks;
  }
};

TEST_F(LoaderTest, EvaluationShowsTheCachedStacks) {
  Loader loader(dataset, all_exams(dataset), {.training = false}, log);
  for (const auto& [key, slices] : stacks_of_epoch(loader)) {
    const CachedStack& stack = dataset.stacks[key.first][key.second];
    ASSERT_EQ(slices.size(0), stack.depth);
    if (stack.depth == 0) continue;
    const MappedStack mapped(stack);
    std::vector<std::byte> bytes(mapped.voxels().begin(), mapped.voxels().end());
    const at::Tensor stored =
        at::from_blob(bytes.data(), slices.sizes(), stack.bytes_per_voxel == 1 ? at::kByte : at::kShort);
    EXPECT_LT(largest_gap(slices, (stored.to(at::kDouble) * stack.scale + stack.offset - 0.449) / 0.226), 1e-5);
  }
}

TEST_F(LoaderTest, AStacksDrawDependsOnSeedEpochAndExamAlone) {
  Loader reference(dataset, all_exams(dataset), {.workers = 1}, log);
  const auto first = stacks_of_epoch(reference);
  const auto second = stacks_of_epoch(reference);
  EXPECT_FALSE(first.at({0, 0}).equal(second.at({0, 0})));
  Loader reseeded(dataset, all_exams(dataset), {.seed = 1}, log);
  EXPECT_FALSE(first.at({0, 0}).equal(stacks_of_epoch(reseeded).at({0, 0})));

  for (const LoaderOptions& options : {LoaderOptions{.workers = 5},
                                       {.resident = true},
                                       {.plan = {.batch_size = 1}},
                                       {.plan = {.batching = Batching::padded}},
                                       {.plan = {.batching = Batching::bucketed}, .resident = true}}) {
    Loader loader(dataset, all_exams(dataset), options, log);
    for (const auto* expected : {&first, &second}) {
      for (const auto& [key, slices] : stacks_of_epoch(loader)) ASSERT_TRUE(slices.equal(expected->at(key)));
    }
  }
}

TEST_F(LoaderTest, EachArtefactChangesSomeStacksHoweverTheyAreBatched) {
  Loader plain(dataset, all_exams(dataset), {}, log);
  const auto untouched = stacks_of_epoch(plain);
  for (const auto strength : {&AugmentOptions::gamma, &AugmentOptions::bias_field, &AugmentOptions::noise,
                              &AugmentOptions::blur, &AugmentOptions::low_resolution, &AugmentOptions::warp}) {
    AugmentOptions augment;
    augment.*strength = strength == &AugmentOptions::blur             ? 10
                        : strength == &AugmentOptions::low_resolution ? 0.9
                                                                      : 0.1;
    Loader packed(dataset, all_exams(dataset), {.augment = augment}, log);
    Loader padded(dataset, all_exams(dataset), {.plan = {Batching::padded, 3}, .augment = augment}, log);
    const auto expected = stacks_of_epoch(packed);
    int changed = 0;
    for (const auto& [key, slices] : stacks_of_epoch(padded)) {
      ASSERT_TRUE(slices.equal(expected.at(key)));
      changed += slices.equal(untouched.at(key)) ? 0 : 1;
    }
    // Three in ten of 107, within three deviations.
    EXPECT_NEAR(changed, 32, 15);
  }
}

TEST_F(LoaderTest, AWarpMovesAMaskWithItsScan) {
  dataset = with_masks(dataset, scratch.path());
  Loader loader(dataset, all_exams(dataset),
                {.augment = {.contrast = 0, .flip = Flip::none, .move_share = 0, .warp = 0.1}}, log);
  for (const Batch& batch : next_epoch(loader)) {
    // The nearest pixel has at least a quarter of the say in a grey.
    for (int64_t slot = 0; slot < std::ssize(batch.exams); ++slot) {
      const at::Tensor own = batch.owners == slot;
      const at::Tensor both =
          at::stack({batch.slices.index({own}).flatten(), batch.masks.index({own}).flatten().to(at::kFloat)});
      EXPECT_GT(both.corrcoef()[0][1].item<float>(), 0.65);
    }
  }
}

TEST_F(LoaderTest, ATiltTurnsAScanAndItsMaskRigidly) {
  // A ramp along the stack, in slices twice as thick as a pixel is wide.
  constexpr int64_t size = 32, depth = 16;
  const at::Tensor ramp = 2 * (at::arange(depth, at::kFloat) - 7.5).view({-1, 1, 1, 1}).repeat({1, 1, size, size});
  const Artefacts artefacts({.tilt = 20}, false, size, at::kCPU);
  int tilted = 0;
  for (uint64_t key = 0; key < 20; ++key) {
    Batch batch;
    batch.slices = ramp.clone();
    batch.masks = (ramp > 0).squeeze(1).to(at::kByte);
    artefacts(batch, {{0, depth, key, 2}});
    const auto grey = [&](int slice, int row, int column) {
      return batch.slices[slice][0][row][column].item<double>();
    };
    const double across = grey(8, 16, 17) - grey(8, 16, 16), down = grey(8, 17, 16) - grey(8, 16, 16);
    EXPECT_NEAR(std::hypot(across, down, (grey(9, 16, 16) - grey(8, 16, 16)) / 2), 1, 1e-4);
    EXPECT_LE(std::max(std::abs(across), std::abs(down)), 0.3421);  // the sine of 20 degrees
    EXPECT_TRUE(((batch.slices.squeeze(1) > 0) == batch.masks)
                    .logical_or(batch.slices.squeeze(1).abs() < 1e-3)
                    .all()
                    .item<bool>());
    tilted += across != 0 ? 1 : 0;
  }
  EXPECT_NEAR(tilted, 10, 6);
}

TEST_F(LoaderTest, SlotsCarryTheirExamsLabelsAndTheRestAreEmpty) {
  Loader loader(dataset, all_exams(dataset), {}, log);
  for (const Batch& batch : next_epoch(loader)) {
    const int64_t used = std::ssize(batch.exams);
    ASSERT_EQ(batch.weights.size(0), loader.planner().slots());
    EXPECT_TRUE(batch.weights.equal((at::arange(loader.planner().slots()) < used).to(at::kFloat)));
    EXPECT_EQ(batch.depths.sum().item<int64_t>(), batch.slices.size(0));
    for (int64_t slot = 0; slot < used; ++slot) {
      EXPECT_TRUE(
          batch.labels[slot].allclose(at::tensor(dataset.manifest.exams[batch.exams[slot]].labels), 0, 0, true));
    }
  }
}

TEST_F(LoaderTest, FillerIsSmallRepeatsRealSlicesAndIsDiscarded) {
  const Dataset deep = noise_exams(scratch.path(), {.train = 12, .min_depth = 30, .max_depth = 60});
  int filled = 0;
  int left_short = 0;
  Loader loader(deep, all_exams(deep), {.plan = {.batch_size = 3}, .fixed_shape = true}, log);
  for (int epoch = 0; epoch < 10; ++epoch) {
    for (const Batch& batch : next_epoch(loader)) {
      const int64_t slices = batch.slices.size(0);
      left_short += slices < loader.planner().slice_budget() ? 1 : 0;
      if (slices == batch.real_slices) continue;
      ++filled;
      EXPECT_EQ(slices, loader.planner().slice_budget());
      EXPECT_LT(slices - batch.real_slices, 0.03 * slices);
      EXPECT_TRUE((batch.owners.slice(0, batch.real_slices) == batch.depths.size(0)).all().item<bool>());
      EXPECT_TRUE(
          (batch.slices.slice(0, 0, batch.real_slices) == batch.slices[-1]).flatten(1).all(1).any().item<bool>());
    }
  }
  EXPECT_GT(filled, 0);
  EXPECT_GT(left_short, 0);
}

TEST_F(LoaderTest, OddPacksTakeTheNextEighthOfTheBudget) {
  for (const int budget : {12, 80, 1'000'000}) {
    Loader loader(dataset, all_exams(dataset), {.plan = {.slice_budget = budget}, .few_shapes = true}, log);
    std::set<int64_t> sizes;
    for (int eighths = 1; eighths <= 8; ++eighths) sizes.insert(eighths * budget / 8);
    for (int epoch = 0; epoch < 10; ++epoch) {
      for (const Batch& batch : next_epoch(loader)) {
        // Neither an exam that is deeper than the budget nor a whole data set grows.
        const bool stays = batch.real_slices > budget || batch.exams.size() == dataset.stacks.size();
        EXPECT_EQ(batch.slices.size(0), stays ? batch.real_slices : *sizes.lower_bound(batch.real_slices));
        EXPECT_TRUE((batch.owners.slice(0, batch.real_slices) == batch.depths.size(0)).all().item<bool>());
      }
    }
  }
}

TEST_F(LoaderTest, AdjacentSlicesNeverCrossTheEdgeOfAStack) {
  Loader plain(dataset, all_exams(dataset), {}, log);
  const auto single = stacks_of_epoch(plain);
  for (const bool resident : {false, true}) {
    Loader loader(dataset, all_exams(dataset), {.adjacent = true, .resident = resident}, log);
    for (const auto& [key, slices] : stacks_of_epoch(loader)) {
      const at::Tensor& own = single.at(key);
      if (own.size(0) == 0) continue;
      const at::Tensor padded = at::cat({own.slice(0, 0, 1), own, own.slice(0, -1)});
      ASSERT_TRUE(slices.equal(at::cat({padded.slice(0, 0, -2), own, padded.slice(0, 2)}, 1)));
    }
  }
}

TEST_F(LoaderTest, SamplingTakesOrderedSlicesKeepsASeriesAndSparesEvaluation) {
  Loader plain(dataset, all_exams(dataset), {.training = false}, log);
  const auto whole = stacks_of_epoch(plain);
  LoaderOptions options{.augment = {.enabled = false}, .sampling = {3, 0.5}};
  Loader loader(dataset, all_exams(dataset), options, log);
  const auto sampled = stacks_of_epoch(loader);
  int dropped = 0;
  int late_slices = 0;
  for (const auto& [key, slices] : sampled) {
    EXPECT_GT(slices.size(0) + sampled.at({key.first, 1 - key.second}).size(0), 0);
    dropped += slices.size(0) == 0 && whole.at(key).size(0) > 0 ? 1 : 0;
    if (slices.size(0) == 0) continue;
    ASSERT_EQ(slices.size(0), std::min<int64_t>(3, whole.at(key).size(0)));
    const at::Tensor places = (slices.unsqueeze(1) == whole.at(key)).flatten(2).all(2).nonzero().select(1, 1);
    ASSERT_EQ(places.size(0), slices.size(0));
    EXPECT_TRUE((places.diff() > 0).all().item<bool>());
    late_slices += places[-1].item<int64_t>() > 2 ? 1 : 0;
  }
  EXPECT_GT(dropped, 20);
  EXPECT_GT(late_slices, 20);
  options.training = false;
  Loader evaluation(dataset, all_exams(dataset), options, log);
  for (const auto& [key, slices] : stacks_of_epoch(evaluation)) ASSERT_TRUE(slices.equal(whole.at(key)));
}

TEST_F(LoaderTest, RanksTakePacksInTurnFromWhereTheyResume) {
  for (int rank = 0; rank < 3; ++rank) {
    Loader loader(dataset, all_exams(dataset), {.rank = rank, .ranks = 3, .first_epoch = 4, .first_pack = 2}, log);
    for (const int epoch : {4, 5}) {
      Plan expected;
      const Plan plan = loader.plan(epoch);
      for (int pack = epoch == 4 ? 2 : 0; pack < std::ssize(plan); ++pack) {
        if (pack % 3 == rank) expected.push_back(plan[pack]);
      }
      Plan taken;
      for (const Batch& batch : next_epoch(loader)) taken.push_back(batch.exams);
      EXPECT_EQ(taken, expected);
    }
  }
}

TEST_F(LoaderTest, MasksMoveWithTheirSlices) {
  const Dataset masked = with_masks(dataset, scratch.path());
  for (const bool resident : {false, true}) {
    Loader loader(masked, all_exams(masked), {.augment = {.contrast = 0}, .adjacent = resident, .resident = resident},
                  log);
    for (const Batch& batch : next_epoch(loader)) {
      // In noise, a mask that is off by one pixel says nothing about brightness.
      const at::Tensor grey = batch.slices.select(1, resident ? 1 : 0) * 0.226 + 0.449;
      EXPECT_GT(grey.masked_select(batch.masks == 2).mean().item<double>(), 0.66);
      EXPECT_LT(grey.masked_select(batch.masks == 0).mean().item<double>(), 0.36);
      EXPECT_EQ(batch.masks.max().item<int>(), 2);
    }
  }
}

TEST_F(LoaderTest, AThreadsErrorReachesTheConsumer) {
  std::filesystem::remove(dataset.stacks[5][0].file);
  Loader loader(dataset, all_exams(dataset), {}, log);
  EXPECT_THAT(error_of([&] { next_epoch(loader); }),
              ::testing::HasSubstr(dataset.stacks[5][0].file.filename().string()));
}

}  // namespace
}  // namespace mri::testing
