#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/base/log.h"
#include "mri/train/options.h"
#include "mri/train/score.h"

namespace mri {

struct Segmentations {
  std::vector<std::string> classes;  ///< the masks' values
  std::vector<Exam> exams = {};
  /// By exam, then by class, on the prepared grid. Empty without a mask, or where neither it nor the prediction has the
  /// class.
  std::vector<std::vector<std::optional<double>>> dice = {};
  std::vector<std::string> caveats = {};
  ExamNotes notes = {};
};

/// Whether a run, or a weight file, was trained with DataOptions::segment.
bool is_segmentation(const std::filesystem::path& run);

/// As predict(). Unless `out` is empty, that new folder gets each exam's mask as NIfTI in its scan's own grid, and
/// masks.csv.
Segmentations segment(const std::filesystem::path& run, const std::filesystem::path& data,
                      const std::filesystem::path& out, PredictOptions options, Log& log);

struct ClassScore {
  std::string name;
  int exams = 0;       ///< whose Dice is defined
  Estimate dice = {};  ///< their mean, with Student's interval over patients
};

std::vector<ClassScore> score(const Segmentations& segmentations);

}  // namespace mri
