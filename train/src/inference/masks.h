#pragma once

// Predicting masks, and measuring them on their scans' own grids.

#include "mri/train/segment.h"
#include "train/src/inference/own_grid.h"
#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"
#include "train/src/step/run_plan.h"

namespace mri {

/// Some exams, and the models whose probabilities are averaged for them. All must outlive it.
struct MaskJob {
  const std::vector<SavedModel>& models;  ///< on the device. The first one's options are followed.
  const Dataset& dataset;
  const std::vector<int>& exams;
  const Evaluation& evaluation;
  bool with_probabilities = false;
};

/// Sets the models' slices_at_once, or throws what would help.
void fit_in_memory(const MaskJob& job, std::optional<double> limit_gb);

/// For each stack of masked_series(), without the pieces that the options remove.
void for_each_mask(const MaskJob& job, Log& log,
                   const std::function<void(int exam, int64_t series, PredictedMask)>& visit);

/// A row for each of the job's exams, in its order, with these `notes` and what more there is to note. Unless `out` is
/// empty, that folder gets the masks and masks.csv.
Segmentations measure_masks(const MaskJob& job, ExamNotes notes, const std::filesystem::path& out, Log& log);

/// Measures each validation exam of a trained run by its own fold's model, and writes the run's tables of that.
void measure_validation(const std::filesystem::path& run, const Dataset& dataset, const RunPlan& plan, ExamNotes notes,
                        Log& log);

}  // namespace mri
