// Times the planning of one epoch of 100,000 exams.

#include <fmt/format.h>

#include "base/internal/random.h"
#include "mri/batching/plan.h"
#include "train/src/targets/pass_figures.h"

int main() {
  mri::Random random{0};
  std::vector<mri::ExamDepth> depths(100'000);
  for (mri::ExamDepth& depth : depths) depth.slices = depth.longest = 17 + static_cast<int>(random.below(45));
  for (const auto& [batching, name] : {std::pair(mri::Batching::packed, "packed"),
                                       {mri::Batching::bucketed, "bucketed"},
                                       {mri::Batching::padded, "padded"}}) {
    mri::Stopwatch stopwatch;
    const size_t steps = mri::Planner(depths, {.batching = batching}).plan(0, 1).size();
    fmt::print("Planning 100,000 exams, {}: {} steps in {:.3f} s\n", name, steps, stopwatch.lap());
  }
}
