#pragma once

// The parts of plan(). Each throws a Question for a fact that it lacks.

#include "train/src/options/draft.h"
#include "train/src/planning/facts.h"

namespace mri {

/// The time of a slice that is only predicted, against one that is learned from.
inline constexpr double cost_of_predicting = 0.33;

inline constexpr double default_minutes = 30;

/// What one call of plan() works on.
struct Deciding {
  const Asked& asked;
  const Facts& facts;
  Draft draft;

  /// With its defaults resolved, in silence.
  [[nodiscard]] FitOptions resolved(FitOptions options) const;
  [[nodiscard]] FitOptions resolved() const { return resolved(draft.options); }
  /// That --minutes allows.
  [[nodiscard]] double seconds() const;
  /// That the run may use on its device.
  [[nodiscard]] double memory_bytes() const;

  [[nodiscard]] const Fingerprint& scans() const;
  [[nodiscard]] const NetworkCost& cost_of(const FitOptions& options) const;
  /// Why the first weights of these options cannot be had, or nothing.
  [[nodiscard]] std::string lack_of_weights(const FitOptions& options, const std::string& remedy = {}) const;
};

/// Throws it, for plan() to catch.
[[noreturn]] void ask(const Question& question);

// grid.cpp
struct Field {
  double side;  ///< in mm or pixels, as the Fingerprint's
  const char* holds;
};
/// Nothing unless the scans are centred.
std::optional<Organ> organ_of(const Deciding& run);
void choose_plane(Deciding& run);
/// The side in pixels that holds a field without loss.
int size_to_hold(double pixels);
/// A size of about `wanted` pixels, and the spacing at which it shows the field.
void choose_grid(Deciding& run, const Field& field, int wanted);
/// Without --preset auto: just a spacing at which any organ fills the field.
void fill_field_with_organ(Deciding& run);

// study.cpp
/// For --preset auto: whether masks are learned, and the folds.
void choose_study(Deciding& run);

// labels_recipe.cpp and masks_recipe.cpp: what --preset auto chooses before the data is prepared. None of it looks at a
// target.
void choose_head_for_labels(Deciding& run);
void choose_for_labels(Deciding& run);
void choose_for_masks(Deciding& run);

// candidates.cpp
/// From options with Head::blend, those of its ridge head, unresolved.
FitOptions ridge_head_of(FitOptions options);
/// Leaves a blend just its ridge head, unless the user asked for something of its networks. Returns whether it did.
bool drop_networks(Deciding& run, std::string_view why);
/// For so many training exams in the largest fold.
void meet_limit_of_ridge(Deciding& run, int exams);
void meet_limits_of_data(Deciding& run, const Manifest& manifest);
/// Throws what would help unless each candidate can have its first weights.
void require_weights(const Deciding& run, bool of_network = true);
/// For resolved options, which get the steps that fit in memory.
RunPlan plan_candidates(Deciding& run);

// steps.cpp
/// Makes sure that the largest step over these exams fits where `most` slices do. If not, it lowers the slice budget
/// and raises `accumulate` where the options allow that, and else throws an Error that says what would fit. A budget
/// that it may lower also leaves room for a graph, if one is wanted and the deepest exam allows it.
void fit_steps_in_memory(const std::vector<ExamDepth>& training, int64_t most, FitOptions& options, Log& log,
                         bool with_graph = false);
/// `options` are the run's, and get what is chosen for memory. `stored` is the model that a resumed run began with.
CandidatePlan plan_network(Deciding& run, const std::optional<ModelDescription>& stored);
CandidatePlan plan_ridge(const Deciding& run, const FitOptions& options, const std::optional<ModelDescription>& stored);
/// How many such networks a step has memory for.
int networks_that_fit(const Deciding& run, const CandidatePlan& network);
inline constexpr int most_averaged_networks = 4;

// first_result.cpp
void ask_for_first_result(const Deciding& run, const RunPlan& plan);

// length.cpp
/// For --preset auto: the epochs that end the run in time, and any further networks that they leave room for.
void choose_length(Deciding& run, const RunPlan& plan);
/// As a share of the time of one network on all training exams.
double cost_of_members(int members);
/// Resolution gives way until a model gets so many updates on masks.
inline constexpr double wanted_updates = 3000;

}  // namespace mri
