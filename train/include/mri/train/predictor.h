#pragma once

#include <memory>

#include "mri/train/score.h"
#include "mri/train/segment.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// What one pass over some exams is to give. Labels and outcomes come with it wherever the model has any.
struct Wanted {
  bool scores = true;
  bool mask_figures = false;  ///< volumes, and the overlap with any masks that the data has
  bool masks = false;         ///< those figures, and the masks themselves
  bool explanations = false;

  /// For many exams, files take the place of memory. Each folder must be new.
  std::filesystem::path mask_folder = {};         ///< as `predict --masks` writes it
  std::filesystem::path explanation_folder = {};  ///< as `predict --explain`
  std::filesystem::path slice_scores_file = {};   ///< as `predict --slice-scores`
  std::filesystem::path features_file = {};       ///< as `predict --features`
  std::filesystem::path dicom_folder = {};        ///< as `predict --dicom`
};

/// Of one stack, on its scan's own grid.
struct StackSegmentation {
  size_t exam, series;
  Volume mask;
  std::vector<Volume> probabilities = {};  ///< by class, with PredictOptions::probabilities
};

/// What speaks for one target in one stack.
struct Explanation {
  size_t exam, series;
  std::string target;
  std::vector<float> shares;  ///< of the exam's evidence, by slice in the scan's own order
  Volume heat;                ///< from 0 to 1, on the scan's own grid
};

/// Exams count in the order of the data.
struct Predicted {
  Predictions scores = {};
  Segmentations mask_figures = {};
  std::vector<StackSegmentation> masks = {};
  std::vector<Explanation> explanations = {};
};

/// Loads a run or an export once, and predicts any number of times. One thread may use it at a time.
class Predictor {
 public:
  /// `run` is a run folder, whose folds' models are averaged, or one weight file. `log` must outlive this.
  Predictor(const std::filesystem::path& run, const PredictOptions& options, Log& log);
  ~Predictor();
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  [[nodiscard]] bool gives_scores() const;
  [[nodiscard]] bool gives_masks() const;
  /// The series and covariates that it takes, and the labels and outcomes that it gives. It has no exams.
  [[nodiscard]] const Manifest& learned() const;

  /// A manifest, a folder in MRNet's layout, a scan or a folder of scans. The prepared stacks go to the cache.
  Predicted predict(const std::filesystem::path& data, const Wanted& wanted = {});
  /// Exams from memory, with no file read or written. The series that `source` is asked for, and the exams' labels,
  /// values and covariates, are those of learned(). Labels and values may be left empty.
  Predicted predict(const std::vector<Exam>& exams, const VolumeSource& source, const Wanted& wanted = {});
  /// Likewise for one exam, if the model has one series and no covariates.
  Predicted predict(const Volume& volume, const Wanted& wanted = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mri
