#pragma once

// The registry of what can be learned beside labels. Nothing outside a kind's own file asks which kind an outcome is.

#include <string_view>

#include "base/internal/registry.h"
#include "mri/train/score.h"
#include "train/internal/options/options.h"
#include "train/internal/statistics/plot.h"

namespace at {
class Tensor;
}

namespace mri {

using Numbers = std::vector<double>;

/// An exam whose truth is known.
struct OutcomeCase {
  Numbers truth;      ///< by TargetKind::truth_columns
  Numbers predicted;  ///< by TargetKind::predicted_columns
  int patient = 0;
  int fold = 0;
};

struct Figure {
  std::string key;  ///< in JSON, such as "mae"
  Estimate estimate;
};

struct TargetKind {
  std::string name;  ///< of the option of `fit` that names its columns
  std::string placeholder, help;

  /// What follows an outcome's name in a table of predictions. There is one truth for each column that it is read
  /// from. The first predicted one tells a table's reader the kind, so no other kind may have it.
  std::vector<std::string> truth_columns = {"_true"};
  std::vector<std::string> predicted_columns = {};
  /// As OutcomeReader::read.
  Numbers (*read)(const std::vector<std::string_view>& cells) = nullptr;

  /// What it learns from the truths of the training exams alone, such as their scale. The weights store it.
  Numbers (*fit_constants)(const std::vector<Numbers>& truths) = nullptr;
  int64_t outputs = 1;
  /// [slots] from [slots, outputs] and [slots, truths], without reading back. An unknown truth is given as zeros, and
  /// its loss is discarded.
  at::Tensor (*loss)(const at::Tensor& outputs, const at::Tensor& truths, const Numbers& constants) = nullptr;
  std::string loss_name = {};
  /// From one exam's outputs to its predicted columns. Those of several models are averaged.
  Numbers (*decode)(const Numbers& outputs, const Numbers& constants) = nullptr;

  /// The first is the headline. There may be no cases.
  std::vector<Figure> (*figures)(const std::vector<OutcomeCase>& cases) = nullptr;
  std::string metric = {};  ///< the headline's name, such as "MAE"
  /// From the headline to a number from 0, the worst, to about 1. The best epoch has the highest sum over all targets.
  double (*merit)(double headline, const Numbers& constants) = nullptr;
  /// For the report; may be null.
  Plot (*plot)(const std::vector<OutcomeCase>& cases) = nullptr;
};

Registry<TargetKind>& target_kinds();

/// With only the targets filled in.
Choices target_choices();

/// Those that the options name, in the order of a model's outputs.
std::vector<Outcome> outcomes_in(const DataOptions& options);

/// The truth of one of `outcomes`. Nothing if any part of it is unknown.
std::optional<Numbers> truth_of(const Exam& exam, const std::vector<Outcome>& outcomes, size_t outcome);

/// Whether any of its labels or values is known.
bool has_any_truth(const Exam& exam);

/// Of the exams at `rows`.
std::vector<OutcomeCase> outcome_cases(const Predictions& table, size_t outcome, const std::vector<int>& rows);

}  // namespace mri
