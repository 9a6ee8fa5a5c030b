#pragma once

// Why figures may be too good, or their intervals too narrow.

#include "mri/train/segment.h"
#include "train/src/statistics/scored_table.h"

namespace mri {

/// The names in a table's column `caveats`. Each says how that row's exam helped to make its own prediction.
namespace caveat {
inline constexpr const char* trained_on = "trained-on";
inline constexpr const char* validated_on = "validated-on";
inline constexpr const char* known_patient = "known-patient";
inline constexpr const char* maybe_trained_on = "maybe-trained-on";
inline constexpr const char* first_weights_trained_on = "first-weights-trained-on";
inline constexpr const char* chose_first_weights = "chose-first-weights";
inline constexpr const char* missing_series = "missing-series-tell-label";
inline constexpr const char* centred_on_truth = "centred-on-truth";
inline constexpr const char* helped_centre = "helped-centre";
inline constexpr const char* chose_epoch = "chose-epoch";
inline constexpr const char* steered_rate = "steered-rate";
inline constexpr const char* fitted_calibration = "fitted-calibration";
}  // namespace caveat

/// A sentence for each kind of note that `exams` have.
std::vector<std::string> explain_notes(const std::vector<Exam>& exams, const ExamNotes& notes);

/// A sentence for each outcome that lacks intervals, or a prediction at one of its times.
std::vector<std::string> explain_empty_cells(const Predictions& table);

/// The table's own caveats, and those of its design.
std::vector<std::string> caveats_of(const ScoredTable& table);
std::vector<std::string> caveats_of(const Segmentations& segmentations);

}  // namespace mri
