#pragma once

#include <string>
#include <vector>

namespace mri {

enum class Split { unassigned, train, valid, test };

/// What gets a label.
struct Exam {
  std::string id;
  std::string patient;  ///< the id, where the table names no patient
  Split split = Split::unassigned;
  std::vector<float> labels;  ///< one for each of Manifest::labels: 0, 1, or NaN for unknown
};

struct Manifest {
  std::vector<std::string> series;
  std::vector<std::string> labels;
  std::vector<Exam> exams;
};

/// What to do when a series table gives one exam the same series twice.
enum class RepeatedSeries { refuse, first };

/// Which parts of a data set to use, and how to find them.
struct DataOptions {
  std::vector<std::string> labels = {};  ///< empty: every label
  std::vector<std::string> series = {};  ///< empty: every series
  bool skip_bad = false;                 ///< leave bad exams out instead of stopping

  /// Terms of a Selector, for paths that hold several stacks. "t2:echo=2" and the terms after it are for series t2.
  std::vector<std::string> select = {};
  std::vector<std::string> positive = {};  ///< values of a label that count as 1, besides the usual ones
  std::vector<std::string> negative = {};  ///< likewise for 0

  std::string id_column = "id";
  std::string path_column = "path";
  std::string patient_column = "patient";
  std::string split_column = "split";

  std::string path_pattern = {};  ///< such as "train/{id}/{series}", in place of path columns
  std::string series_table = {};  ///< a table with one row a series, relative to the table of labels
  std::string series_column = "series";
  RepeatedSeries repeated_series = RepeatedSeries::refuse;
};

}  // namespace mri
