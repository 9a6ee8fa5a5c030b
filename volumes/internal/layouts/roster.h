#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mri/volumes/dataset.h"
#include "mri/volumes/read.h"

namespace mri {

/// The name of the one series of a `path` column.
inline constexpr std::string_view lone_series = "scan";

struct Problem {
  enum class Kind {
    table,      ///< a cell or row that cannot be understood
    scan,       ///< a file that is missing or damaged, or holds several stacks
    blank,      ///< a stack with one value throughout
    leak,       ///< a patient, or the same voxels, in two splits
    duplicate,  ///< the same voxels under two ids in one split
    label,      ///< a label with only one class in a split
    shortcut,   ///< a label that something other than the picture predicts
  };
  Kind kind;
  std::string text;
  std::string predicate = {};  ///< the end of `text`, which rows with the same fault share
};

/// An exam as its table gives it.
struct RosterEntry {
  Exam exam = {};
  std::string where = {};           ///< such as "labels.csv, row 14"
  std::vector<ScanRef> scans = {};  ///< by series
  std::vector<Problem> problems = {};
  std::vector<std::filesystem::path> masks = {};  ///< by series, each empty for none; may end early
  std::vector<std::string> covariate_cells = {};  ///< they become numbers once the training exams are known
  std::string annotated = {};                     ///< its cell in that column
  std::map<std::string, std::string> cells = {};  ///< for Dataset::cells

  /// Adds a problem. `predicate` follows "labels.csv, row 14: exam 0013".
  void report(Problem::Kind kind, std::string_view predicate);
};

/// What a layout says, before any scan is opened. A bad row is an entry with problems, so that one pass finds them all.
struct Roster {
  std::vector<std::string> series = {};
  std::vector<std::string> labels = {};
  std::vector<RosterEntry> entries = {};
  std::vector<Target> targets = {};
  std::vector<std::string> groups = {};
  std::vector<Problem> doubts = {};  ///< about the table as a whole; they stop nothing
  std::vector<Outcome> outcomes = {};
  std::vector<Covariate> covariates = {};
  std::vector<std::string> mask_series = {};
  std::vector<double> unknown_in_masks = {};
  size_t in_other_splits = 0;
};

/// As Dataset::series_are_channels.
inline bool has_series_as_channels(const Roster& roster, const DataOptions& options) {
  return options.has_masks() && roster.series.size() > 1 && roster.mask_series.empty();
}

/// Whether `data` is a table, a folder with a manifest.csv, or a folder in a known layout, and not bare scans.
/// A BIDS tree is bare scans to a model that knows none of its series.
bool is_data_set(const std::filesystem::path& data, const DatasetRequest& request = {});

/// With the classes and regions that the data itself names, where the request names none.
DatasetRequest with_declared_masks(const std::filesystem::path& data, DatasetRequest request);

/// Checks rows against each other, settles the splits, and keeps those that are asked for.
void settle(Roster& roster, const DatasetRequest& request, Log& log);

/// Reads whichever layout `data` has, and settles it. Throws only for what is wrong with the data set as a whole.
Roster read_roster(const std::filesystem::path& data, const DatasetRequest& request, Log& log);

}  // namespace mri
