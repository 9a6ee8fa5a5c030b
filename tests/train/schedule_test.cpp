#include "train/src/step/schedule.h"

#include <gmock/gmock.h>

namespace mri {
namespace {

using ::testing::DoubleEq;
using ::testing::Pointwise;

std::vector<double> rates(Scheduler scheduler, const std::vector<double>& losses) {
  Schedule schedule({.epochs = 6, .scheduler = scheduler, .gamma = 0.5, .lr_step = 2});
  std::vector<double> result;
  for (const double loss : losses) {
    result.push_back(8 * schedule.rate(0, 0.1));
    schedule.end_epoch(loss, {});
  }
  EXPECT_TRUE(schedule.finished());
  return result;
}

TEST(Schedule, RatesFollowTheirRules) {
  const std::vector<double> losses = {5, 4, 4, 6, 3, 3};
  EXPECT_THAT(rates(Scheduler::constant, losses), ::testing::Each(8));
  EXPECT_THAT(rates(Scheduler::step, losses), Pointwise(DoubleEq(), {8, 8, 4, 4, 2, 2}));
  EXPECT_THAT(rates(Scheduler::plateau, losses), Pointwise(DoubleEq(), {8, 8, 8, 8, 4, 4}));
  EXPECT_THAT(rates(Scheduler::cosine, losses),
              Pointwise(::testing::DoubleNear(1e-3), {8.0, 7.464, 6.0, 4.0, 2.0, 0.536}));
  EXPECT_DOUBLE_EQ(Schedule({.epochs = 1}).rate(0.5, 0.6), 0.5);
  Schedule warming({.scheduler = Scheduler::constant, .warmup = 1.5});
  EXPECT_DOUBLE_EQ(warming.rate(0, 0.75), 0.5);
  warming.end_epoch(1, {});
  EXPECT_DOUBLE_EQ(warming.rate(0.5, 0.75), 1);
}

TEST(Schedule, BestIsByAucThenLossAndPatienceCountsFromIt) {
  Schedule schedule({.epochs = 100, .lr = 1, .patience = 2});
  EXPECT_TRUE(schedule.end_epoch(1.0, {0.7, std::nullopt}));
  EXPECT_TRUE(schedule.end_epoch(2.0, {0.8, std::nullopt}));
  EXPECT_TRUE(schedule.end_epoch(1.5, {0.8, std::nullopt}));
  EXPECT_FALSE(schedule.end_epoch(0.1, {0.7, std::nullopt}));
  EXPECT_FALSE(schedule.finished());
  EXPECT_FALSE(schedule.end_epoch(1.5, {0.8, std::nullopt}));
  EXPECT_TRUE(schedule.finished());
  EXPECT_EQ(schedule.state().best_epoch, 3);
}

}  // namespace
}  // namespace mri
