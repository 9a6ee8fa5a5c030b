#include "mri/batching/plan.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/internal/random.h"
#include "tests/support/scratch.h"

namespace mri {
namespace {

std::vector<ExamDepth> uniform_depths(int count, int low, int high, uint64_t seed) {
  Random random{seed};
  std::vector<ExamDepth> depths;
  for (int exam = 0; exam < count; ++exam) {
    const int depth = low + static_cast<int>(random.below(high - low + 1));
    depths.push_back({depth, depth, 1});
  }
  return depths;
}

std::set<std::pair<int, int>> batch_mates(const Plan& plan) {
  std::set<std::pair<int, int>> pairs;
  for (const Pack& pack : plan) {
    for (const int first : pack) {
      for (const int second : pack) {
        if (first < second) pairs.emplace(first, second);
      }
    }
  }
  return pairs;
}

TEST(Plan, YieldsEachExamOnceWithinItsLimits) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Random random{seed, 1};
    const int count = 1 + static_cast<int>(random.below(200));
    const auto depths = uniform_depths(count, 1, 1 + static_cast<int>(random.below(200)), seed);
    PlanOptions options{static_cast<Batching>(seed % 3), 1 + static_cast<int>(random.below(20)), {}};
    if (seed % 2 == 0) options.slice_budget = 1 + static_cast<int>(random.below(400));
    const Planner planner(depths, options);

    std::vector<int> seen;
    for (const Pack& pack : planner.plan(seed, static_cast<int>(seed % 7))) {
      ASSERT_FALSE(pack.empty());
      ASSERT_LE(std::ssize(pack), planner.slots());
      int slices = 0;
      for (const int exam : pack) slices += depths[exam].slices;
      if (options.batching == Batching::packed && pack.size() > 1) {
        ASSERT_LE(slices, planner.slice_budget());
      }
      seen.insert(seen.end(), pack.begin(), pack.end());
    }
    std::ranges::sort(seen);
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    ASSERT_EQ(seen, all) << "seed " << seed;
  }
}

TEST(Plan, WastesLittleAtMrnetsSize) {
  double least_full = 1;
  double most_padding = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const auto depths = uniform_depths(1130, 17, 61, seed);
    double slices = 0;
    for (const ExamDepth& depth : depths) slices += depth.slices;

    const Planner packed(depths, {});
    const auto packs = static_cast<double>(packed.plan(seed, 1).size());
    least_full = std::min(least_full, slices / (packs * packed.slice_budget()));
    EXPECT_NEAR(1130 / packs, 8, 0.1);

    const Planner bucketed(depths, {.batching = Batching::bucketed});
    const Plan plan = bucketed.plan(seed, 1);
    double cells = 0;
    for (const Pack& pack : plan) {
      int longest = 0;
      for (const int exam : pack) longest = std::max(longest, depths[exam].slices);
      cells += longest * static_cast<double>(pack.size());
    }
    EXPECT_NEAR(bucketed.padding_fraction(plan), 1 - slices / cells, 1e-12);
    most_padding = std::max(most_padding, 1 - slices / cells);
  }
  EXPECT_GE(least_full, 0.99);
  EXPECT_LT(most_padding, 0.05);
  RecordProperty("least_full", std::to_string(least_full));
  RecordProperty("most_padding", std::to_string(most_padding));
}

TEST(Plan, DependsOnSeedAndEpochAlone) {
  const auto depths = uniform_depths(1130, 17, 61, 5);
  for (const Batching batching : {Batching::packed, Batching::bucketed, Batching::padded}) {
    const Planner planner(depths, {.batching = batching});
    EXPECT_EQ(planner.plan(1, 4), Planner(depths, {.batching = batching}).plan(1, 4));
    EXPECT_NE(planner.plan(1, 4), planner.plan(4, 1));
    for (int epoch = 1; epoch < 5; ++epoch) {
      const auto before = batch_mates(planner.plan(1, epoch));
      const auto after = batch_mates(planner.plan(1, epoch + 1));
      const auto kept = std::ranges::count_if(after, [&](const auto& pair) { return before.contains(pair); });
      EXPECT_LT(kept, std::ssize(after) / 4);
    }
  }
}

TEST(Plan, GivesAnOverlongExamAPackOfItsOwn) {
  const Planner planner({{10, 10, 1}, {500, 500, 1}, {10, 10, 1}}, {.slice_budget = 40});
  for (int epoch = 0; epoch < 10; ++epoch) EXPECT_THAT(planner.plan(0, epoch), ::testing::Contains(Pack{1}));
}

TEST(Plan, RefusesNoExamsAndEmptyExams) {
  EXPECT_THROW(Planner({}, {}), Error);
  EXPECT_THROW(Planner({{0, 0, 0}}, {}), Error);
}

}  // namespace
}  // namespace mri
