#pragma once

// What predicting, explaining and segmenting share.

#include "mri/train/score.h"
#include "train/src/inference/masks.h"
#include "train/src/step/evaluation.h"

namespace mri {

/// A run's models on the chosen device, and new data prepared as theirs was.
struct Inference {
  /// What is to be done with the data's own masks.
  enum class Masks { unread, measured };

  Inference(const std::filesystem::path& run, const std::filesystem::path& data, PredictOptions options, Log& log,
            Masks masks = Masks::unread);

  [[nodiscard]] MaskJob mask_job(bool with_probabilities) const {
    return {models, dataset, exams, evaluation, with_probabilities};
  }

  [[nodiscard]] const FitOptions& trained() const { return models.front().options; }

  std::vector<SavedModel> models;
  Evaluation evaluation;
  Dataset dataset;
  std::vector<int> exams;  ///< all of the data set's
  ExamNotes notes;
  std::vector<std::string> caveats;  ///< what the notes come to
};

}  // namespace mri
