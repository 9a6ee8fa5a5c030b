#pragma once

// One patient under several spellings.

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// The same for names that differ only in letter case, leading zeros, spaces of any kind, hyphens and underscores, or
/// a whole number's ".0". Numbers stay apart: "1-23" is not "12-3".
std::string patient_key(std::string_view name);

/// By exam, a number that just the exams of its patient share. All are below the count of exams.
std::vector<int> number_patients(const std::vector<Exam>& exams);

/// Gives all of a patient's exams one spelling, and adds a doubt that says so.
void unify_patients(Roster& roster);

}  // namespace mri
