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

/// Which parts of a data set to use, and how to find them.
struct DataOptions {
  std::vector<std::string> labels;  ///< empty: every label
  std::vector<std::string> series;  ///< empty: every series
  bool skip_bad = false;            ///< leave bad exams out instead of stopping
};

}  // namespace mri
