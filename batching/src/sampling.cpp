#include "batching/internal/sampling.h"

#include <algorithm>
#include <numeric>

#include "base/internal/random.h"

namespace mri {

Options describe(SamplingOptions& options) {
  return {
      integer_option("train-slices", options.slices, {1, 65536},
                     "Train on so many random slices of each stack, which with masks are neighbours; default: all"),
      real_option("drop-series", options.drop_series, {0, 0.9},
                  "The chance that training leaves a series of an exam out"),
  };
}

std::vector<CachedStack> sample_stacks(const Dataset& dataset, int exam, const SamplingOptions& options, uint64_t seed,
                                       int epoch) {
  std::vector<CachedStack> stacks = dataset.stacks.at(exam);
  if (dataset.series_are_channels) stacks.resize(1);
  Random random{seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(exam)};
  std::vector<CachedStack*> present;
  for (CachedStack& stack : stacks) {
    stack.depth = std::min(stack.depth, options.slices.value_or(stack.depth));
    if (stack.depth > 0) present.push_back(&stack);
  }
  random.shuffle(present);
  size_t left = present.size();
  for (CachedStack* stack : present) {
    if (left == 1 || random.uniform() >= options.drop_series) continue;
    stack->depth = 0;
    --left;
  }
  return stacks;
}

std::vector<ExamDepth> deepest_samples(const Dataset& dataset, const std::vector<int>& exams,
                                       const SamplingOptions& options) {
  std::vector<ExamDepth> depths;
  depths.reserve(exams.size());
  for (const int exam : exams) depths.push_back(depth_of(sample_stacks(dataset, exam, {options.slices}, 0, 0)));
  return depths;
}

std::vector<int> sample_slab(int depth, int count, const StackMask& mask, uint64_t key) {
  Random random{key};
  std::vector<const std::vector<int>*> classes;
  for (const ClassExtent& extent : mask.classes) {
    if (!extent.slices.empty()) classes.push_back(&extent.slices);
  }
  // Every slice is as likely a middle, so that a stack's ends are seen often enough.
  const std::vector<int>& middles =
      classes.empty() || random.uniform() < 0.5 ? mask.known_slices : *classes[random.below(std::ssize(classes))];
  const int middle =
      middles.empty() ? static_cast<int>(random.below(depth)) : middles[random.below(std::ssize(middles))];
  std::vector<int> slices(count);
  std::iota(slices.begin(), slices.end(), std::clamp(middle - count / 2, 0, depth - count));
  return slices;
}

std::vector<int> sample_slices(int depth, int count, uint64_t key) {
  std::vector<int> slices(depth);
  std::iota(slices.begin(), slices.end(), 0);
  if (count == depth) return slices;
  Random{key}.shuffle(slices);
  slices.resize(count);
  std::ranges::sort(slices);
  return slices;
}

}  // namespace mri
