#pragma once

// Tables of predictions and their statistics. Nothing here needs a model.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mri/volumes/manifest.h"

namespace mri {

struct Predictions {
  std::vector<std::string> labels;
  std::vector<Exam> exams = {};                         ///< in the order of the data
  std::vector<std::vector<double>> logits = {};         ///< by exam, then by label; raw
  std::vector<std::vector<double>> probabilities = {};  ///< likewise; calibrated
  std::vector<std::string> groups = {};                 ///< the names of Exam::groups
  /// By label, the probability from which an exam is called positive. Empty: score() chooses on these very exams.
  std::vector<std::optional<double>> thresholds = {};
  std::vector<std::string> caveats = {};  ///< why figures from these exams may be too good
};

/// Any table with the columns id, <label>_true, and <label>_logit or <label>_prob. `by` names further columns to keep.
Predictions read_predictions(const std::filesystem::path& file, const std::vector<std::string>& by = {});

/// As a run's predictions.csv.
void write_predictions(const std::filesystem::path& file, const Predictions& predictions);

/// A figure and its 95% interval. Each is empty where it is undefined.
struct Estimate {
  std::optional<double> value = {};
  std::optional<double> low = {};
  std::optional<double> high = {};
};

struct LabelScore {
  std::string label;
  int positives = 0;
  int negatives = 0;
  /// Its interval is DeLong's on the logit scale, or a bootstrap over patients if any has several exams.
  Estimate auc = {};
  std::optional<double> auc_variance = {};
  Estimate average_precision = {};
  std::optional<double> threshold = {};
  Estimate sensitivity = {};
  Estimate specificity = {};
  std::optional<double> brier = {};
  std::optional<double> calibration_error = {};  ///< the mean gap between probability and frequency, over ten bins
  std::optional<double> calibration_slope = {};  ///< 1 if calibrated; lower if too confident
  std::optional<double> calibration_intercept = {};
};

/// Exams are ranked by probability, and by logit among equals. Those whose label is unknown are left out.
std::vector<LabelScore> score(const Predictions& predictions);

/// score() for each value of one of Predictions::groups, all at the same thresholds.
std::map<std::string, std::vector<LabelScore>> score_by(const Predictions& predictions, size_t group);

/// By label, the threshold with the highest sum of sensitivity and specificity.
std::vector<std::optional<double>> choose_thresholds(const Predictions& predictions);

struct Difference {
  std::string label;
  std::optional<double> other_auc = {};
  Estimate auc_difference = {};        ///< ours minus the other's
  std::optional<double> p_value = {};  ///< two-sided: DeLong's paired test, or a paired bootstrap over patients
};

struct Comparison {
  Predictions shared;  ///< our exams and labels that the other has too
  std::vector<Difference> labels = {};
  std::vector<std::string> only_ours = {};  ///< ids
  std::vector<std::string> only_other = {};
};

/// Pairs exams by id. Throws if the two disagree about a label's truth.
Comparison compare(const Predictions& ours, const Predictions& other);

}  // namespace mri
