#pragma once

#include "base/internal/memory_file.h"
#include "mri/train/score.h"
#include "train/src/inference/masks.h"
#include "train/src/run/known_exams.h"
#include "train/src/step/evaluation.h"

namespace mri {

/// New data, prepared as a run's was.
struct NewExams {
  Dataset dataset;
  std::vector<int> all = {};  ///< every index into it
  ExamNotes notes = {};
};

/// A run's models on the chosen device.
class LoadedRun {
 public:
  LoadedRun(const std::filesystem::path& run, PredictOptions asked, Log& log);

  [[nodiscard]] const FitOptions& trained() const { return models.front().options; }
  [[nodiscard]] NewExams open(const std::filesystem::path& data, bool reads_masks, Log& log) const;
  /// In memory.
  [[nodiscard]] NewExams open(const Manifest& manifest, const VolumeSource& source, Log& log) const;

  std::filesystem::path path;
  PredictOptions options;
  std::vector<SavedModel> models;
  Evaluation evaluation;

 private:
  [[nodiscard]] DatasetRequest request_from(PredictOptions own) const;
  [[nodiscard]] NewExams with_notes(Dataset dataset, const OpenDataset& open, const DatasetRequest& request,
                                    Log& log) const;

  KnownExams known_;
  std::optional<MemoryFile> centring_;  // from an export that holds it
};

}  // namespace mri
