#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// What DICOM headers say of an exam, as hashes that stay in memory. Each is empty if unknown.
struct ScanIdentity {
  std::string patient = {};
  std::string study = {};
  std::string series = {};  ///< its number and description
};

ScanIdentity identity_of(const StackInfo& stack);

/// The first that it has, or null.
const ScanRef* first_scan_of(const RosterEntry& entry);

/// By entry, from as few headers as tell. A scan that cannot be read gives nothing, and is reported later.
std::vector<ScanIdentity> read_identities(const Roster& roster, int threads, Log& log);

}  // namespace mri
