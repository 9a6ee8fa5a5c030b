#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mri/volumes/dataset.h"

namespace mri {

enum class Batching {
  packed,    ///< whole exams end to end, filling a slice budget
  bucketed,  ///< exams of similar depth, padded to the longest
  padded,    ///< exams in any order, padded to the longest
};

struct PlanOptions {
  Batching batching = Batching::packed;
  std::optional<int> batch_size = {};    ///< exams a step; for `packed`, on average. Default: 8
  std::optional<int> slice_budget = {};  ///< slices a pack; default: batch_size exams of mean depth
};

/// All that planning knows of an exam.
struct ExamDepth {
  int slices = 0;   ///< in all its stacks
  int longest = 0;  ///< the depth of its deepest stack
  int stacks = 1;
};

ExamDepth depth_of(const std::vector<CachedStack>& stacks);
/// `exams` are indices into `dataset`.
std::vector<ExamDepth> depths_of(const Dataset& dataset, const std::vector<int>& exams);

/// The exams of one step, as indices into the planner's depths.
using Pack = std::vector<int>;
/// One epoch: every exam exactly once.
using Plan = std::vector<Pack>;

/// Makes plans as a pure function of depths, options, seed and epoch.
class Planner {
 public:
  Planner(std::vector<ExamDepth> depths, const PlanOptions& options);

  [[nodiscard]] Plan plan(uint64_t seed, int epoch) const { return plan(seed, epoch, depths_); }
  /// With the same budget and slots, for an epoch in which the exams have other depths.
  [[nodiscard]] Plan plan(uint64_t seed, int epoch, const std::vector<ExamDepth>& depths) const;

  [[nodiscard]] Batching batching() const { return batching_; }
  /// Only an exam that is longer than this, in a pack of its own, exceeds it. Applies to `packed`.
  [[nodiscard]] int slice_budget() const { return slice_budget_; }
  /// No pack has more exams than this.
  [[nodiscard]] int slots() const { return slots_; }
  /// The mean number of exams in a full pack.
  [[nodiscard]] double exams_per_pack() const { return exams_per_pack_; }

  [[nodiscard]] int64_t real_slices(const Pack& pack) const;
  /// The slices of the pack's batch, blank ones included.
  [[nodiscard]] int64_t batch_slices(const Pack& pack) const;
  /// Whether a pack of so many slices reaches exactly the budget, if under that share of it may be filler.
  [[nodiscard]] bool fills_up(int64_t slices, double most_filler) const;
  /// The share of an epoch's packs that do.
  [[nodiscard]] double share_at_budget(const Plan& plan, double most_filler) const;
  /// The share of blank slices in an epoch.
  [[nodiscard]] double padding_fraction(const Plan& plan) const;

 private:
  std::vector<ExamDepth> depths_;
  Batching batching_;
  int slice_budget_ = 0;
  int slots_ = 0;
  double exams_per_pack_ = 0;
};

}  // namespace mri
