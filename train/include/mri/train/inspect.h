#pragma once

#include "mri/base/log.h"
#include "mri/base/option.h"
#include "mri/train/options.h"

namespace mri {

struct InspectOptions {
  DataOptions data = {};
  PrepareOptions prepare = {};
  PlanOptions plan = {};
  std::filesystem::path cache = {};          ///< as DatasetRequest's
  int threads = 0;                           ///< likewise
  std::string weights = {};                  ///< first weights: the held-out exams that they have seen are named
  int folds = 0;                             ///< above 0, all exams count as held out
  std::filesystem::path manifest = {};       ///< for bare scans: a table to write
  std::filesystem::path contact_sheet = {};  ///< a PNG file to write
};

std::vector<OptionGroup> describe(InspectOptions& options);

struct DataProblem {
  std::string kind;  ///< as in the JSON, such as "leak"
  std::string exam;  ///< empty where it concerns no single exam
  std::string text;
  bool stops_fit;
};

struct Inspected {
  std::vector<DataProblem> problems;
  std::string text, json;  ///< all that was found, as `mri-train inspect` prints it
};

/// Reads a data set as fit() would, or else whatever scans `data` holds, and fills the cache on the way.
/// For a run or a weight file, it gives the model's card.
Inspected inspect(const std::filesystem::path& data, const InspectOptions& options, Log& log);

}  // namespace mri
