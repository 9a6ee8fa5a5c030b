#include "mri/batching/plan.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/internal/random.h"
#include "batching/internal/plan_options.h"
#include "mri/base/error.h"

namespace mri {
namespace {

// How many waiting exams a pack may choose its last ones from. More fills no better, and strays from the shuffle.
constexpr size_t closing_window = 32;
// Depths are sorted with this much relative noise, so that batch-mates change even where all depths differ.
constexpr double bucket_jitter = 0.04;

// The positions, last first, of the one or two waiting exams that fill `room` best.
std::vector<size_t> best_closing(const std::deque<int>& waiting, const std::vector<ExamDepth>& depths, int room,
                                 bool allow_two) {
  const size_t window = std::min(closing_window, waiting.size());
  std::vector<size_t> best;
  int best_fill = 0;
  const auto consider = [&](int fill, std::initializer_list<size_t> positions) {
    if (fill > room || fill <= best_fill) return;
    best_fill = fill;
    best = positions;
  };
  for (size_t late = 0; late < window && best_fill < room; ++late) {
    const int slices = depths[waiting[late]].slices;
    consider(slices, {late});
    for (size_t early = 0; allow_two && early < late; ++early) {
      consider(slices + depths[waiting[early]].slices, {late, early});
    }
  }
  return best;
}

Plan fill_packs(const std::vector<int>& order, const std::vector<ExamDepth>& depths, int budget, size_t slots,
                double mean_depth) {
  Plan plan;
  std::deque<int> waiting(order.begin(), order.end());
  while (!waiting.empty()) {
    Pack& pack = plan.emplace_back();
    int room = budget;
    const auto take = [&](size_t position) {
      pack.push_back(waiting[position]);
      room -= depths[pack.back()].slices;
      waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(position));
    };
    // The first in line always goes, so that an exam which fits nowhere is not put off to the epoch's end.
    take(0);
    // Stop while there is room for a choice: a gap smaller than every exam could not be closed.
    while (!waiting.empty() && pack.size() < slots && room - depths[waiting.front()].slices >= 1.25 * mean_depth)
      take(0);
    while (pack.size() < slots) {
      const std::vector<size_t> closing = best_closing(waiting, depths, room, pack.size() + 1 < slots);
      if (closing.empty()) break;
      for (const size_t position : closing) take(position);
    }
  }
  return plan;
}

Plan cut_evenly(const std::vector<int>& order, size_t count) {
  Plan plan;
  for (const int exam : order) {
    if (plan.empty() || plan.back().size() == count) plan.emplace_back();
    plan.back().push_back(exam);
  }
  return plan;
}

Plan fill_buckets(std::vector<int> order, const std::vector<ExamDepth>& depths, size_t count, Random& random) {
  std::vector<double> key;
  key.reserve(depths.size());
  for (const ExamDepth& depth : depths)
    key.push_back(depth.longest * random.uniform(1 - bucket_jitter, 1 + bucket_jitter));
  std::ranges::stable_sort(order, {}, [&](int exam) { return key[exam]; });
  Plan plan = cut_evenly(order, count);
  random.shuffle(plan);
  return plan;
}

// As many exams as could ever fit, so that slots never hold a pack back. An empty slot costs one row of features.
int most_exams_within(std::vector<ExamDepth> depths, int budget) {
  std::ranges::sort(depths, {}, &ExamDepth::slices);
  int count = 0;
  for (const ExamDepth& depth : depths) {
    budget -= depth.slices;
    if (budget < 0) break;
    ++count;
  }
  return std::max(count, 1);
}

double mean_slices(const std::vector<ExamDepth>& depths) {
  double total = 0;
  for (const ExamDepth& depth : depths) total += depth.slices;
  return total / static_cast<double>(depths.size());
}

}  // namespace

ExamDepth depth_of(const std::vector<CachedStack>& stacks) {
  ExamDepth depth{.stacks = 0};
  for (const CachedStack& stack : stacks) {
    depth.slices += stack.depth;
    depth.longest = std::max(depth.longest, stack.depth);
    depth.stacks += stack.depth > 0 ? 1 : 0;
  }
  return depth;
}

std::vector<ExamDepth> depths_of(const Dataset& dataset, const std::vector<int>& exams) {
  std::vector<ExamDepth> depths;
  depths.reserve(exams.size());
  for (const int exam : exams) {
    const std::vector<CachedStack>& stacks = dataset.stacks.at(exam);
    depths.push_back(dataset.series_are_channels ? depth_of({stacks.front()}) : depth_of(stacks));
  }
  return depths;
}

Planner::Planner(std::vector<ExamDepth> depths, const PlanOptions& options)
    : depths_(std::move(depths)), batching_(options.batching) {
  if (depths_.empty()) throw Error("A plan needs at least one exam.");
  if (std::ranges::any_of(depths_, [](const ExamDepth& depth) { return depth.slices < 1; })) {
    throw Error("A plan needs at least one slice in every exam.");
  }
  const int batch_size = options.batch_size.value_or(default_batch_size);
  if (batch_size < 1 || options.slice_budget.value_or(1) < 1) {
    throw Error("The batch size and the slice budget must be at least 1.");
  }
  const double mean = mean_slices(depths_);
  slice_budget_ = options.slice_budget.value_or(static_cast<int>(std::ceil(batch_size * mean)));
  const bool packed = batching_ == Batching::packed;
  slots_ = packed ? most_exams_within(depths_, slice_budget_) : batch_size;
  exams_per_pack_ = packed ? std::max(1.0, slice_budget_ / mean) : batch_size;
}

Plan Planner::plan(uint64_t seed, int epoch, const std::vector<ExamDepth>& depths) const {
  Random random{seed, static_cast<uint64_t>(epoch)};
  std::vector<int> order(depths.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  if (batching_ == Batching::packed) return fill_packs(order, depths, slice_budget_, slots_, mean_slices(depths));
  if (batching_ == Batching::bucketed) return fill_buckets(std::move(order), depths, slots_, random);
  return cut_evenly(order, slots_);
}

int64_t Planner::real_slices(const Pack& pack) const {
  int64_t slices = 0;
  for (const int exam : pack) slices += depths_[exam].slices;
  return slices;
}

int64_t Planner::batch_slices(const Pack& pack) const {
  if (batching_ == Batching::packed) return real_slices(pack);
  int64_t stacks = 0;
  int longest = 0;
  for (const int exam : pack) {
    stacks += depths_[exam].stacks;
    longest = std::max(longest, depths_[exam].longest);
  }
  return stacks * longest;
}

double Planner::share_at_budget(const Plan& plan, double most_filler) const {
  const auto count =
      std::ranges::count_if(plan, [&](const Pack& pack) { return fills_up(real_slices(pack), most_filler); });
  return static_cast<double>(count) / static_cast<double>(plan.size());
}

bool Planner::fills_up(int64_t slices, double most_filler) const {
  return slices == slice_budget_ ||
         (slices < slice_budget_ && static_cast<double>(slice_budget_ - slices) < most_filler * slice_budget_);
}

double Planner::padding_fraction(const Plan& plan) const {
  int64_t real = 0;
  int64_t all = 0;
  for (const Pack& pack : plan) {
    real += real_slices(pack);
    all += batch_slices(pack);
  }
  return static_cast<double>(all - real) / static_cast<double>(all);
}

}  // namespace mri
