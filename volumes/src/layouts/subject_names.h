#pragma once

// What an id or a path says of its patient.

#include <string>
#include <string_view>

namespace mri {

/// The subject of BIDS or ADNI, such as sub-01 or 002_S_0295, who is the same wherever the name stands. Empty if none.
std::string standard_subject_in(std::string_view name);

/// What the names of one patient's visits share, such as "P07" of P07_visit2, and "sick/patient3" of
/// sick/patient3/t2.nii, since another folder may count from 1 again. Empty if it shows no patient.
std::string numbered_subject_in(std::string_view name);

}  // namespace mri
