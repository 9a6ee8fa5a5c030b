#pragma once

// What predicting, explaining and segmenting share.

#include "mri/train/score.h"
#include "train/src/step/hardware.h"
#include "train/src/run/model_file.h"

namespace mri {

struct Evaluation {
  Hardware hardware;
  RuntimeOptions runtime;
  PlanOptions plan;
  bool adjacent;
};

/// One exam a batch, in fp32.
Evaluation one_by_one(at::Device device, const FitOptions& options);

/// Shows progress as `activity`. The batches have no blanks.
void for_each_batch(const Dataset& dataset, const std::vector<int>& exams, Evaluation evaluation,
                    std::string_view activity, Log& log, const std::function<void(const Batch&)>& visit);

/// A run's models on the chosen device, and new data prepared as theirs was.
struct Inference {
  Inference(const std::filesystem::path& run, const std::filesystem::path& data, PredictOptions options, Log& log);

  [[nodiscard]] const FitOptions& trained() const { return models.front().options; }

  std::vector<SavedModel> models;
  Evaluation evaluation;
  Dataset dataset;
  std::vector<int> exams;  ///< all of the data set's
  ExamNotes notes;
  std::vector<std::string> caveats;  ///< what the notes come to
};

}  // namespace mri
