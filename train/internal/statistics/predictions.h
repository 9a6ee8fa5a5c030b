#pragma once

// The tables of results for each exam.

#include "mri/train/score.h"
#include "mri/train/segment.h"

namespace mri {

inline constexpr const char* outside_column = "outside_training";
inline constexpr const char* caveats_column = "caveats";
/// Follows a target's name in the column of expected grades, which marks its classes as ordered.
inline constexpr const char* grade_suffix = "_grade";

std::string format_table(const Predictions& table);
/// `files`, if given, names each exam's mask.
std::string format_table(const Segmentations& table, const std::vector<std::string>& files = {});

Segmentations read_segmentations(const std::filesystem::path& file);

/// Throws if a group has the name of a column with calls or notes.
void check_group_names(const Manifest& manifest);

/// Throws unless `file` is new, or a table of predictions outside a run folder, which writing may replace.
void check_predictions_target(const std::filesystem::path& file);

}  // namespace mri
