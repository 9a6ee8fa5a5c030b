#pragma once

#include <array>
#include <map>

#include "volumes/internal/dataset/survey.h"

namespace mri {

struct InspectOutputs {
  std::filesystem::path manifest = {};  ///< empty: write none
  std::filesystem::path contact_sheet = {};
};

/// How many stacks have each value.
struct SeriesSummary {
  int stacks = 0;
  int absent = 0;  ///< exams that lack the series
  std::map<int, int> depths = {};
  std::map<std::string, int> sizes = {};
  std::map<std::string, int> spacings = {};
  std::map<std::string, int> planes = {};
  std::map<std::string, int> scanners = {};
};

struct LabelCounts {
  int positive = 0;
  int negative = 0;
  int unknown = 0;
};

struct SplitSummary {
  int exams = 0;
  int patients = 0;
  std::vector<LabelCounts> labels = {};
};

struct Finding {
  Problem problem;
  std::string exam = {};  ///< empty where it concerns no single exam
  bool stops_fit = false;
};

/// What a way of batching would cost. Plans lie outside this library, so the caller adds these.
struct PaddingCost {
  std::string batching;
  double fraction;  ///< of an epoch's slices that are blank
  size_t steps;
};

/// All that `inspect` shows.
struct Inspection {
  Survey survey = {};
  std::vector<std::string> descriptions = {};  ///< by exam, for bare scans only
  std::vector<SeriesSummary> series = {};
  std::map<Split, SplitSummary> splits = {};
  std::vector<Finding> findings = {};
  std::vector<PaddingCost> padding = {};
  std::vector<std::string> counted = {};  ///< the names of SplitSummary::labels: the labels, then the masks' classes

  /// The stacks of each exam that `fit` would train on.
  [[nodiscard]] std::vector<std::vector<CachedStack>> training_stacks() const;
};

/// Reads a data set as `fit` would, or else whatever scans `data` holds, and fills the cache on the way.
Inspection inspect(const std::filesystem::path& data, const DatasetRequest& request, const InspectOutputs& outputs,
                   Log& log);

/// Adds the exams that `fit` would hold out, and that its first `weights` have seen. Only a file can say.
void inspect_weights(Inspection& inspection, const std::filesystem::path& data, const DatasetRequest& request,
                     const std::string& weights, bool in_folds, Log& log);

std::string_view name_of(Problem::Kind kind);
std::string format_text(const Inspection& inspection);
std::string format_json(const Inspection& inspection);

}  // namespace mri
