#pragma once

// The tables of results for each exam.

#include "mri/train/score.h"
#include "mri/train/segment.h"

namespace mri {

inline constexpr const char* outside_column = "outside_training";
inline constexpr const char* confidence_column = "confidence";
inline constexpr const char* caveats_column = "caveats";
/// Follows a target's name in the column of expected grades, which marks its classes as ordered.
inline constexpr const char* grade_suffix = "_grade";

std::string format_table(const Predictions& table);
/// By the name of its column, each exam's mask file.
using MaskFiles = std::map<std::string, std::vector<std::string>>;
std::string format_table(const Segmentations& table, const MaskFiles& files = {});

/// What follows a class's name in the column of each of its MaskFigures.
inline constexpr std::array<std::pair<const char*, std::optional<double> MaskFigures::*>, 8> mask_figure_columns = {
    {{"_hd95", &MaskFigures::hd95},
     {"_surface_dice", &MaskFigures::surface_dice},
     {"_ml", &MaskFigures::ml},
     {"_true_ml", &MaskFigures::true_ml},
     {"_removed_ml", &MaskFigures::removed_ml},
     {"_lesions", &MaskFigures::lesions},
     {"_true_lesions", &MaskFigures::true_lesions},
     {"_found_lesions", &MaskFigures::found_lesions}}};

/// Throws if a group has the name of a column with calls or notes.
void check_group_names(const Manifest& manifest);

/// Throws unless `file` is new, or a table of predictions outside a run folder, which writing may replace.
void check_predictions_target(const std::filesystem::path& file);

}  // namespace mri
