#pragma once

#include "mri/base/log.h"
#include "volumes/internal/layouts/strata.h"

namespace mri {

/// Each patient's exams, with the patients lined up by their strata, rare ones first, so that taking every n-th
/// gives a stratified sample. Neither a seed nor the order of rows has a say.
std::vector<std::vector<Exam*>> line_up_patients(const std::vector<Exam*>& exams, const Strata& strata);

/// Gives every exam outside `test` a fold, unless the table did. Throws if a patient is in two folds, or if a fold
/// that is dealt here would lack a class. `column` is as DataOptions::fold_column.
void assign_folds(Manifest& manifest, int folds, Log& log, const std::string& column = {});

struct NamedFold {
  std::optional<int> number;
  std::string name;  ///< empty if all cells are numbers
};
/// Whole numbers stay as they are. Cells of anything else, such as sites, are numbered in alphabetical order.
std::vector<NamedFold> number_folds(const std::vector<std::string_view>& cells);
/// As tables give it. Empty for none.
std::string fold_label(const Exam& exam);

/// The numbers of the folds, in order.
std::vector<int> folds_of(const Manifest& manifest);

}  // namespace mri
