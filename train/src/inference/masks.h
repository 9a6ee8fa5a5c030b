#pragma once

// Predicting masks, and measuring them on their scans' own grids.

#include "mri/train/predictor.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/own_grid.h"
#include "train/src/inference/piece_rule.h"
#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"
#include "train/src/step/model_plan.h"

namespace mri {

/// Some exams, and the models whose probabilities are averaged for them. All must outlive it.
struct MaskJob {
  const std::vector<SavedModel>& models;  ///< on the device. The first one's options are followed.
  const Dataset& dataset;
  const std::vector<int>& exams;
  const Evaluation& evaluation;
  bool with_probabilities = false;
  std::function<PieceRule(int exam)> piece_rule = {};  ///< in place of the one that the models store
};

/// Sets the models' slices_at_once, or throws what would help.
void fit_in_memory(const MaskJob& job, std::optional<double> limit_gb);

using MaskVisit = std::function<void(int exam, int64_t series, PredictedMask)>;

/// `see` is shown each model's outputs first. For each stack of masked_series() in a batch, without the pieces that the
/// options remove. It may change the batch.
void visit_masks(const MaskJob& job, const Batch& batch, const MaskVisit& visit, const OutputsVisit& see = {});
/// Likewise for all of the job's exams.
void for_each_mask(const MaskJob& job, Log& log, const MaskVisit& visit);

/// Gathers a row for each of a job's exams, in its order.
class MaskMeter {
 public:
  /// The rows get these `notes`, and what more there is to note. Unless `out` is empty, that folder gets the masks and
  /// masks.csv.
  MaskMeter(const MaskJob& job, ExamNotes notes, std::filesystem::path out = {});

  /// Returns the true mask, if there is one.
  std::optional<LabelMap> add(int exam, int64_t series, const PredictedMask& mask);
  Segmentations finish(Log& log);

 private:
  const MaskJob& job_;
  std::filesystem::path out_;
  Segmentations table_;
  std::map<int, size_t> row_of_;
  std::map<int, int> stacks_seen_;
  MaskFiles files_;
  bool has_sizes_ = true;
};

StackSegmentation as_volumes(int exam, int64_t series, PredictedMask mask);

}  // namespace mri
