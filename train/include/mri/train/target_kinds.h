#pragma once

// The registry of what can be learned beside labels. Nothing outside a kind's own file asks which kind an outcome is.

#include <cmath>
#include <numeric>
#include <string_view>

#include "mri/base/registry.h"
#include "mri/train/config.h"
#include "mri/train/plot.h"
#include "mri/train/score.h"
#include "mri/volumes/dataset.h"

namespace mri {

using Numbers = std::vector<double>;

/// An exam whose truth is known.
struct OutcomeCase {
  Numbers truth;      ///< by TargetKind::truth_columns
  Numbers predicted;  ///< by TargetKind::predicted_columns
  int patient = 0;    ///< from 0, without gaps
  int fold = 0;
};

/// A figure with what its interval and a paired test need.
struct Jackknife {
  double value = NAN;
  Numbers shifts = {};  ///< by patient: how far the value moves without them
  /// What the variance is multiplied by if the cases are of several folds, which train on each other's exams.
  double widening = 1;
};

/// What one output of a model should be for one exam.
struct Goal {
  double target = 0;
  double weight = 1;  ///< 0: nothing is known
  double offset = 0;  ///< the loss sees the output plus this
};

enum class OutputLoss {
  huber,     ///< squared within 1 of the target, and linear beyond
  logistic,  ///< cross-entropy, for a logit and a target from 0 to 1
};

/// offset + weights . outputs, and no less than `least` unless that is NaN.
struct LinearDecoding {
  Numbers weights;
  double offset = 0;
  double least = NAN;

  [[nodiscard]] double operator()(const Numbers& outputs) const {
    const double value = std::inner_product(weights.begin(), weights.end(), outputs.begin(), offset);
    return value < least ? least : value;
  }
};

/// A kind needs no tensors: it says on the host what each output should be, so `score` does without libtorch.
struct TargetKind {
  std::string name;  ///< of the option of `fit` that names its columns
  std::string placeholder, help;

  /// What follows an outcome's name in a table of predictions. There is one truth for each column that it is read
  /// from. The first predicted one tells a table's reader the kind, so no other kind may have it. The others may be
  /// empty or absent.
  std::vector<std::string> truth_columns = {"_true"};
  std::vector<std::string> predicted_columns = {};
  /// If not empty, one more column is predicted for each of Outcome::times, called this and then the time.
  std::string timed_column = {};
  /// The second and third predicted columns are a conformal interval around the first, which predicts the truth.
  /// For the second, `decode` gives the least that it may be, or NaN.
  bool has_interval = false;
  /// As OutcomeReader::read. `names` are those of the cells' columns.
  Numbers (*read)(const std::vector<std::string>& names, const std::vector<std::string_view>& cells) = nullptr;
  bool is_time_to_event = false;  ///< as OutcomeReader's

  /// What it learns from the truths of the training exams alone, such as their scale. The weights store it. The text
  /// of an Error follows "The training exams of age".
  Numbers (*fit_constants)(const std::vector<Numbers>& truths) = nullptr;
  int64_t outputs = 1;
  bool share_a_score = false;  ///< as OutputGroup's
  /// One for each output.
  std::vector<Goal> (*goals)(const Numbers& truth, const Numbers& constants) = nullptr;
  OutputLoss loss = OutputLoss::huber;
  std::string loss_name = {};
  /// From one exam's outputs to its predicted columns. Those of several models are averaged.
  Numbers (*decode)(const Numbers& outputs, const Numbers& constants, const Numbers& times) = nullptr;
  /// The first of those columns, for Python and ONNX. Null: only the program can decode it.
  LinearDecoding (*linear)(const Numbers& constants) = nullptr;

  /// The first is the headline. There may be no cases, here and below.
  std::vector<Figure> (*figures)(const std::vector<OutcomeCase>& cases) = nullptr;
  Jackknife (*headline)(const std::vector<OutcomeCase>& cases) = nullptr;
  std::string metric = {};  ///< the headline's name, such as "MAE"
  bool higher_is_better = true;
  /// From the headline to a number near 0.5 for a guess and 1 at best. The best epoch has the highest sum of all.
  double (*to_maximise)(double headline, const Numbers& constants) = nullptr;
  /// The exams whose count decides whether intervals hold, and what they are called. Null: all.
  bool (*informs)(const Numbers& truth) = nullptr;
  std::string informing = "exams";

  /// For the report.
  std::vector<Plot> (*plots)(const std::vector<OutcomeCase>& cases) = nullptr;
  std::string methods = {};     ///< whole sentences on how a model of ours predicts it
  std::string statistics = {};  ///< likewise on its figures, whichever tool predicted it
};

Registry<TargetKind>& target_kinds();

/// With only the targets filled in.
Choices target_choices();

/// The reverse of outcomes_in().
void declare_outcomes(const std::vector<Outcome>& outcomes, DataOptions& options);

/// Those that the options name, in the order of a model's outputs.
std::vector<Outcome> outcomes_in(const DataOptions& options);

/// For those same outcomes.
std::vector<OutcomeReader> outcome_readers(const DataOptions& options);

/// What follows the outcome's name in each column that is predicted.
std::vector<std::string> predicted_columns_of(const Outcome& outcome);

std::vector<std::string> outcome_names(const Predictions& table);

/// The truth of one of `outcomes`. Nothing if any part of it is unknown.
std::optional<Numbers> truth_of(const Exam& exam, const std::vector<Outcome>& outcomes, size_t outcome);

/// Whether any of its labels or values is known.
bool has_any_truth(const Exam& exam);

/// Of the exams at `rows`.
std::vector<OutcomeCase> outcome_cases(const Predictions& table, size_t outcome, const std::vector<int>& rows);

int count_patients(const std::vector<OutcomeCase>& cases);
bool in_several_folds(const std::vector<OutcomeCase>& cases);

}  // namespace mri
