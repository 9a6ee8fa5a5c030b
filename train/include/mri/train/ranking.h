#pragma once

// Several models on the same exams.

#include "mri/train/segment.h"

namespace mri {

/// `Table` is Predictions or Segmentations.
template <class Table>
struct NamedTable {
  std::string name;
  Table table;
};

struct RankedModel {
  std::string name;
  int rank = 1;              ///< equals share one
  Estimate figure = {};      ///< its headline
  Estimate difference = {};  ///< the first table's less this one's; empty for the first itself
  std::optional<double> p_value = {};
  std::optional<double> p_holm = {};  ///< corrected for all of this target's comparisons
};

struct ModelRanking {
  std::string target;
  std::string key;                  ///< of the headline figure
  std::vector<RankedModel> models;  ///< from the best, by their paired differences
  bool higher_is_better = true;
};

struct Rankings {
  std::vector<ModelRanking> targets = {};
  std::vector<std::string> only_first = {}, only_others = {};  ///< the ids that some table lacks
};

/// The first table's exams and targets that all others have too, with the caveats of all. What is left out is named in
/// warnings.
Predictions shared_by_all(const std::vector<NamedTable<Predictions>>& models, Log& log);
Segmentations shared_by_all(const std::vector<NamedTable<Segmentations>>& models, Log& log);

/// On `shared`, as shared_by_all() gives it.
Rankings rank_models(const Predictions& shared, const std::vector<NamedTable<Predictions>>& models);
Rankings rank_models(const Segmentations& shared, const std::vector<NamedTable<Segmentations>>& models);

}  // namespace mri
