#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mri {

enum class Split { unassigned, train, valid, test };

/// What gets a label.
struct Exam {
  std::string id;
  std::string patient;  ///< the id, where the table names no patient
  Split split = Split::unassigned;
  std::vector<float> labels;  ///< one for each of Manifest::labels: from 0 to 1, or NaN for unknown
  std::optional<int> fold = {};
  std::vector<std::string> groups = {};  ///< one for each of Manifest::groups
  /// For each of Manifest::outcomes in turn, one for each of its columns; NaN for unknown.
  std::vector<double> values = {};
  /// One for each of Manifest::covariates: the number, or the place among its categories; NaN for missing.
  std::vector<double> covariates = {};
  std::string fold_name = {};  ///< under DataOptions::fold_column, unless its values are numbers
};

/// The side on which a label counts in metrics. A soft label of exactly 0.5 is on neither, like an unknown one.
inline bool is_positive(double label) { return label > 0.5; }
inline bool is_negative(double label) { return label < 0.5; }

/// A column to learn. A binary one gives one label. One with classes gives a label for each, called <name>_<class>,
/// which is 1 for the exams of that class.
struct Target {
  std::string name;
  std::vector<std::string> classes = {};
  bool ordered = false;  ///< the classes are grades, from the lowest up
};

std::vector<std::string> labels_of(const std::vector<Target>& targets);

/// Something to learn that is neither a label nor a mask. Its kind says what its cells mean: "regress" has one column,
/// and "survival" a time and an event.
struct Outcome {
  std::string kind;
  std::vector<std::string> columns;
  std::vector<double> times = {};  ///< at which its course is predicted, if its kind has one

  [[nodiscard]] const std::string& name() const { return columns.front(); }
};

/// A column that the head sees beside the scans.
struct Covariate {
  std::string name;
  std::vector<std::string> categories = {};  ///< empty: it holds numbers
};

struct Manifest {
  std::vector<std::string> series;
  std::vector<std::string> labels;  ///< labels_of(targets)
  std::vector<Exam> exams;
  std::vector<Target> targets = {};
  std::vector<std::string> groups = {};  ///< the columns that results are broken down by, such as site
  std::vector<Outcome> outcomes = {};
  std::vector<Covariate> covariates = {};
};

/// As indices into Manifest::exams.
std::vector<int> exams_in(const Manifest& manifest, Split split);

/// What to do when a series table gives one exam the same series twice.
enum class RepeatedSeries { refuse, first };

/// Which parts of a data set to use, and how to find them.
struct DataOptions {
  std::vector<std::string> labels = {};  ///< empty: every label
  std::vector<std::string> series = {};  ///< empty: every series
  /// Those of graded or multi-class labels. "grade:Normal" and the words after it are for the label "grade", and words
  /// before any such for all. Without them, a column's own values are taken. With `segment`: the masks' values,
  /// the names of their segments, or both, as in "2=tumour".
  std::vector<std::string> classes = {};
  std::vector<std::string> by = {};  ///< columns to break results down by
  bool segment = false;              ///< learn the `mask` column instead of labels
  int folds = 0;                     ///< above 0: share all exams but the test ones out over so many folds
  bool skip_bad = false;             ///< leave bad exams out instead of stopping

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

  std::vector<std::string> unknown = {};  ///< values that count as an empty cell, or in masks as not annotated
  std::string encoding = {};              ///< of tables without a byte-order mark, as iconv names it; empty: UTF-8
  std::string sheet = {};                 ///< of a workbook; empty: the first with the column of ids

  /// By kind, the columns to learn as outcomes. With any, `labels` has no default.
  std::map<std::string, std::vector<std::string>> outcomes = {};
  std::vector<double> times = {};  ///< as Outcome::times
  /// Labels whose classes are grades. They need not be in `labels` too, which then has no default.
  std::vector<std::string> ordinal = {};
  std::vector<std::string> covariates = {};
  /// "site:A" and the words after it are the categories of the covariate "site". Default: the training exams' words.
  std::vector<std::string> categories = {};
  std::filesystem::path slice_labels = {};  ///< a table with id, slice, optionally series, and labels
  bool with_masks = false;                  ///< learn masks beside the labels, where an exam has any
  /// The series that have a column mask_<series>. Default: those of the table. With none, there is one mask an exam,
  /// and its series become channels on the first one's grid.
  std::vector<std::string> mask_series = {};
  std::vector<std::string> mask_classes = {};      ///< with `with_masks`, what `classes` is with `segment`
  std::vector<std::string> regions = {};           ///< unions of the masks' classes, each such as "core=1|4"
  std::string fold_column = {};                    ///< with `folds` above 0: each of its values is a fold
  std::filesystem::path label_table = {};          ///< a second table, whose columns are added
  std::vector<std::string> join = {};              ///< to that, each such as "patient=MRN"; default: by id
  std::vector<std::string> covariate_values = {};  ///< for scans without a table, each such as "age=61"

  [[nodiscard]] const std::vector<std::string>& classes_of_masks() const { return segment ? classes : mask_classes; }
  [[nodiscard]] bool has_masks() const { return segment || with_masks; }
};

}  // namespace mri
