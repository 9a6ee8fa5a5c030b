#pragma once

#include <string_view>

namespace mri {

/// As StackInfo::patient, for a PatientID that names nobody.
inline constexpr std::string_view anonymous_patient = "anonymous";

/// Whether it is a word that anonymisers give everyone, such as ANON. With a number, as in ANON017, it is a pseudonym.
bool is_placeholder_id(std::string_view patient_id);

}  // namespace mri
