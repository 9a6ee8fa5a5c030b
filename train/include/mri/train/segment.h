#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/base/log.h"
#include "mri/train/options.h"
#include "mri/train/score.h"

namespace mri {

inline constexpr double default_surface_tolerance = 1;

/// Of one class in one exam, on the scan's own grid. A file without sizes counts lengths in voxels, and has no ml.
struct MaskFigures {
  /// In mm: the higher of the 95th percentiles of the distances from each surface to the other. Empty unless both the
  /// mask and the prediction have the class.
  std::optional<double> hd95 = {};
  std::optional<double> surface_dice = {};  ///< the share of both surfaces that is within the tolerance of the other
  std::optional<double> ml = {};            ///< as predicted
  std::optional<double> true_ml = {};
  std::optional<double> removed_ml = {};  ///< what the options for pieces took from the prediction
  /// Connected components, also through corners: the predicted ones, the true ones, and the pairs whose intersection is
  /// at least half of their union. The last two, and `true_ml`, are empty for a mask with unknown voxels.
  std::optional<double> lesions = {}, true_lesions = {}, found_lesions = {};
};

struct Segmentations {
  std::vector<std::string> classes;  ///< their names, or else the masks' values
  std::vector<Exam> exams = {};
  /// By exam, then by class, on the scan's own grid. Empty without a mask, or where neither it nor the prediction has
  /// the class.
  std::vector<std::vector<std::optional<double>>> dice = {};
  std::vector<std::string> caveats = {};
  ExamNotes notes = {};
  std::vector<std::vector<MaskFigures>> figures = {};  ///< as `dice`; empty in a table that has only that
  std::vector<std::string> groups = {};                ///< the names of Exam::groups
  /// By exam, from 0 to 1: the Dice that the model's own probabilities expect. Empty in a table without it.
  std::vector<std::optional<double>> confidence = {};
};

/// Whether a run, or a weight file, was trained with DataOptions::segment.
bool is_segmentation(const std::filesystem::path& run);

/// As predict(), for a run with DataOptions::has_masks(). Unless `out` is empty, that new folder gets each exam's mask
/// as NIfTI in its scan's own grid, and masks.csv.
Segmentations segment(const std::filesystem::path& run, const std::filesystem::path& data,
                      const std::filesystem::path& out, const PredictOptions& options, Log& log);

struct ClassScore {
  std::string name;
  int exams = 0;       ///< whose Dice is defined
  Estimate dice = {};  ///< their mean, with Student's interval over patients
  Estimate hd95 = {};
  Estimate surface_dice = {};
  Estimate volume_error = {};  ///< in ml, whichever way
  Estimate volume_bias = {};   ///< in ml, predicted less true
  int one_sided = 0;  ///< exams in which only the mask or only the prediction has the class, and HD95 is undefined
  Estimate lesion_recall = {}, lesion_precision = {}, lesion_f1 = {};  ///< over the lesions of all exams together
};

std::vector<ClassScore> score(const Segmentations& segmentations);
/// Spearman's, between the exams' confidence and their mean Dice. Nothing with under three, or if either is constant.
std::optional<double> confidence_correlation(const Segmentations& segmentations);

/// Measures the masks in the folder `predicted` against those of the same names in `truth`, from any tool. `tolerance`
/// is that of surface Dice, in mm, and the others are as in DataOptions.
Segmentations measure_folders(const std::filesystem::path& predicted, const std::filesystem::path& truth,
                              double tolerance, Log& log, const std::vector<std::string>& classes = {},
                              const std::vector<std::string>& regions = {},
                              const std::vector<std::string>& unknown = {});

/// Any table with the columns id and <class>_dice.
Segmentations read_segmentations(const std::filesystem::path& file, const std::vector<std::string>& by = {});
/// Whether a table has such columns, and no label or outcome.
bool is_table_of_masks(const std::filesystem::path& file);

/// As masks.csv.
void write_segmentations(const std::filesystem::path& file, const Segmentations& table);

struct MaskComparison {
  Segmentations shared;  ///< our exams that the other has too, with the caveats of both
  /// By our class, for each figure of ClassScore. Empty for a class that the other lacks.
  std::vector<std::vector<FigureDifference>> classes = {};
  std::vector<std::string> only_ours = {}, only_other = {};  ///< ids
};

/// Pairs exams by id. Throws if the two disagree about a true volume.
MaskComparison compare(const Segmentations& ours, const Segmentations& other);

}  // namespace mri
