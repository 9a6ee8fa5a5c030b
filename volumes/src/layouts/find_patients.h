#pragma once

// The patients of exams whose table names none.

#include "volumes/src/layouts/scan_identity.h"

namespace mri {

/// For each entry that is its own patient or has none, the patient that ids, paths and `identities` show. No name comes
/// from a header, since the hash of a short hospital number could be undone by trying them all. An identifier that too
/// many exams share is passed over with a doubt, or for `fit` refused where it might be real.
std::vector<std::string> find_patients(Roster& roster, const std::vector<ScanIdentity>& identities, bool fit);

/// Gives every entry a patient. Headers are read only if some entry has none.
void settle_patients(Roster& roster, const DatasetRequest& request, Log& log);

}  // namespace mri
