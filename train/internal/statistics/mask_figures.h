#pragma once

// The figures of masks: for one exam, for a table, and between two tables.

#include <array>

#include "mri/train/segment.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

inline constexpr std::string_view no_sizes_warning =
    "Some scans give no voxel size. Their distances are in voxels, and they have no volume in ml.";

/// Nothing if the grid has no sizes.
std::optional<double> volume_in_ml(const Grid& grid, int64_t voxels);

/// Its Dice, and its other figures.
using MeasuredClass = std::pair<std::optional<double>, MaskFigures>;
MeasuredClass measure_class(const LabelMap& predicted, const std::optional<LabelMap>& truth, int value,
                            double tolerance);
/// Likewise, for a union of values.
MeasuredClass measure_region(const LabelMap& predicted, const std::optional<LabelMap>& truth,
                             const std::vector<int>& values, double tolerance);

/// By exam, over the classes and regions that have one.
std::vector<std::optional<double>> mean_dice_of(const Segmentations& table);

/// A figure that each exam has, and whose mean is reported.
struct MaskFigure {
  const char* key;  ///< in JSON
  const char* title;
  Estimate ClassScore::* mean;
  std::optional<double> (*of)(std::optional<double> dice, const MaskFigures& others);
  double lowest, highest;
  /// If set, `of` counts some of this many lesions, and the figure is their share over all exams.
  std::optional<double> (*among)(const MaskFigures& figures) = nullptr;
};

/// Dice comes first.
const std::array<MaskFigure, 8>& mask_figures();

/// The rows of each value of one of Segmentations::groups.
std::map<std::string, Segmentations> split_by_group(const Segmentations& table, size_t group);
/// With all that belongs to those rows.
Segmentations rows_of(const Segmentations& table, const std::vector<size_t>& rows);

}  // namespace mri
