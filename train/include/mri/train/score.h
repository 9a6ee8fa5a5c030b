#pragma once

// Tables of predictions and their statistics. Nothing here needs a model.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "mri/train/options.h"
#include "mri/volumes/manifest.h"

namespace mri {

/// How a label's threshold is chosen.
struct ThresholdRule {
  enum class Kind {
    youden,       ///< the highest sum of sensitivity and specificity
    fixed,        ///< `value` itself
    sensitivity,  ///< the highest that reaches a sensitivity of `value`
    specificity,  ///< the lowest that reaches a specificity of `value`
  };
  Kind kind = Kind::youden;
  double value = 0;
};

/// What a table says of an exam besides its scores.
struct ExamNote {
  std::vector<std::string> caveats = {};  ///< short names, such as "trained-on"
  std::string outside_training = {};      ///< how its scans differ from those that the model trained on
  /// By target, the class that a table calls it. Without one, it is called the likeliest.
  std::map<std::string, std::string> classes = {};
};

/// By id. An exam with nothing to note is absent.
using ExamNotes = std::unordered_map<std::string, ExamNote>;

struct Predictions {
  std::vector<std::string> labels;
  std::vector<Exam> exams = {};                         ///< in the order of the data
  std::vector<std::vector<double>> logits = {};         ///< by exam, then by label; raw
  std::vector<std::vector<double>> probabilities = {};  ///< likewise; calibrated
  std::vector<std::string> groups = {};                 ///< the names of Exam::groups
  /// By label, the probability from which an exam is called positive. Empty: score() chooses by `rules`, for each
  /// fold on the exams outside it, and without folds on these very exams. A class that has neither a threshold nor a
  /// rule other than Youden's is called where it is the likeliest.
  std::vector<std::optional<double>> thresholds = {};
  std::vector<std::string> caveats = {};  ///< why figures from these exams may be too good
  std::vector<Target> targets = {};       ///< says which labels are the classes of one column
  std::vector<ThresholdRule> rules = {};  ///< by label. Empty: the default for each
  ExamNotes notes = {};
  std::vector<Outcome> outcomes = {};  ///< their truths are Exam::values
  /// By exam, then by outcome: the columns that its kind predicts, in a table's order. NaN for an empty cell.
  std::vector<std::vector<std::vector<double>>> predicted = {};
  /// These are a run's validation exams, whose probabilities it calibrated. So score() makes them again from the
  /// logits, and their thresholds too: for each fold, or else each block of patients, on the exams outside it.
  bool from_validation = false;
};

/// Any table with the columns id, <label>_true, and <label>_logit, _prob, _value or _risk. `by` names further columns
/// to keep.
Predictions read_predictions(const std::filesystem::path& file, const std::vector<std::string>& by = {});

/// As read_predictions(). A run's own table also gets the run's rules for thresholds, its caveats if it lists none, and
/// the way to a fair figure.
Predictions read_results(const std::filesystem::path& file, const std::vector<std::string>& by = {});

/// Throws unless `file` is new, or a table of predictions that is no run's own, which writing may replace.
void check_may_write_predictions(const std::filesystem::path& file);

/// As a run's predictions.csv; with thresholds, as `predict` writes it.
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
  Estimate auc = {};                        ///< with folds, it compares exams within a fold only
  std::optional<double> auc_variance = {};  ///< the jackknife's over patients; DeLong's if each has one exam
  Estimate average_precision = {};
  std::optional<double> threshold = {};  ///< for new exams
  Estimate sensitivity = {};
  Estimate specificity = {};
  Estimate brier = {};
  std::optional<double> calibration_error = {};  ///< the mean gap between probability and frequency, over ten bins
  Estimate calibration_slope = {};               ///< 1 if calibrated; lower if too confident
  Estimate calibration_intercept = {};
  Estimate ppv = {};  ///< the share of positive calls that are right, at these exams' prevalence
  Estimate npv = {};  ///< likewise of negative calls
};

/// Of a target with classes as a whole. Each class has a LabelScore too.
struct TargetScore {
  Target target;
  std::vector<std::vector<int>> confusion = {};  ///< exams by their true class, then by the class called
  Estimate auc = {};                             ///< the mean of the classes'
  Estimate accuracy = {};
  Estimate balanced_accuracy = {};
  Estimate macro_f1 = {};
  Estimate kappa = {};  ///< Cohen's; with quadratic weights for grades
};

struct Figure {
  std::string key;  ///< in JSON, such as "mae"
  Estimate estimate;
  std::string title = {};  ///< for readers; empty: the key
};

struct OutcomeScore {
  std::string name;
  size_t exams;                 ///< whose truth is known
  std::vector<Figure> figures;  ///< the first is the headline
};

/// Exams whose label is unknown are left out. Where Exam::fold differs, exams are compared within folds, and a fold's
/// calibration and threshold come from the exams outside it.
std::vector<LabelScore> score(const Predictions& predictions);

/// Likewise, for each of Predictions::targets that has classes.
std::vector<TargetScore> score_targets(const Predictions& predictions);

/// For each of Predictions::outcomes, over the exams of all folds together.
std::vector<OutcomeScore> score_outcomes(const Predictions& predictions);

/// Predictions::caveats, and what score() adds to them, such as too few patients for an interval.
std::vector<std::string> caveats_of(const Predictions& predictions);

/// score() for each value of one of Predictions::groups, all at the same thresholds.
std::map<std::string, std::vector<LabelScore>> score_by(const Predictions& predictions, size_t group);

/// By label, the threshold that Predictions::rules give on these exams, for use on others.
std::vector<std::optional<double>> choose_thresholds(const Predictions& predictions);

/// Gives the table the rules that `options` name. Its other labels keep theirs.
void set_rules(Predictions& table, const ThresholdOptions& options);

/// Gives `table` the thresholds that `options` choose on `validation`, and a caveat if the two share exams or patients.
/// `name` is the validation table's, for messages.
void take_thresholds(Predictions& table, Predictions validation, const ThresholdOptions& options,
                     const std::string& name);

struct Difference {
  std::string label;
  std::optional<double> other_auc = {};
  Estimate auc_difference = {};        ///< ours minus the other's
  std::optional<double> p_value = {};  ///< two-sided: DeLong's paired test, or its jackknife over patients
};

/// Of the headline figure of an outcome, or of a target with classes as a whole.
struct FigureDifference {
  std::string name;
  std::string key;  ///< as Figure::key
  bool higher_is_better = true;
  std::optional<double> ours = {};
  std::optional<double> other = {};
  Estimate difference = {};            ///< ours minus the other's
  std::optional<double> p_value = {};  ///< two-sided, from a jackknife over patients
};

struct Comparison {
  Predictions shared;  ///< our exams, labels and outcomes that the other has too, with the caveats of both
  std::vector<Difference> labels = {};
  std::vector<std::string> only_ours = {};  ///< ids
  std::vector<std::string> only_other = {};
  std::vector<FigureDifference> figures = {};
};

/// Pairs exams by id. Throws if the two disagree about a label's truth.
Comparison compare(const Predictions& ours, const Predictions& other);

}  // namespace mri
