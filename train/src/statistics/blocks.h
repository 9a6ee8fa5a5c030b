#pragma once

// Cross-fitting: the exams of a block take their calibration and thresholds from those outside it.

#include "train/src/statistics/class_labels.h"

namespace mri {

inline constexpr size_t patient_block_count = 5;

/// Rows of a table.
struct Block {
  std::vector<int> inside, outside;
};

std::vector<int> every_row(const Predictions& table);

/// By Exam::fold.
std::map<std::optional<int>, std::vector<int>> rows_by_fold(const Predictions& table);

/// One for each fold, up to a limit.
std::vector<Block> blocks_of_folds(const Predictions& table);

/// For a table of one fold. Each has about the same mix of the target's classes, whatever the order of the rows.
/// `patients` are by row, as number_patients() gives them.
std::vector<Block> blocks_of_patients(const Predictions& table, const std::vector<int>& patients,
                                      const TargetLabels& target);

}  // namespace mri
