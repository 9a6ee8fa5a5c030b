#pragma once

#include "train/src/inference/masks.h"

namespace mri {

/// Measures each validation exam of a trained run by its own fold's model, and writes that `table` of the run and its
/// folds. Unless the options have a rule for pieces, the weights get one, and each exam that of other patients.
void measure_validation(const std::filesystem::path& run, const char* table, const Dataset& dataset,
                        const ModelPlan& plan, const Hardware& hardware, ExamNotes notes, Log& log);

}  // namespace mri
