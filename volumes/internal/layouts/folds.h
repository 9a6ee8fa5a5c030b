#pragma once

#include "mri/base/log.h"
#include "volumes/internal/layouts/strata.h"

namespace mri {

/// Each patient's exams, with the patients lined up by their strata, rare ones first, so that taking every n-th
/// gives a stratified sample. Neither a seed nor the order of rows has a say.
std::vector<std::vector<Exam*>> line_up_patients(const std::vector<Exam*>& exams, const Strata& strata);

/// Gives every exam outside `test` a fold, unless the table did. Throws if a patient is in two folds, or if a fold
/// would lack a class.
void assign_folds(Manifest& manifest, int folds, Log& log);

/// The numbers of the folds, in order.
std::vector<int> folds_of(const Manifest& manifest);

}  // namespace mri
