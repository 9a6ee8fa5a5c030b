#pragma once

// What predicting, explaining and segmenting share.

#include "mri/train/score.h"
#include "train/src/run/model_file.h"
#include "train/src/step/evaluation.h"

namespace mri {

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
