#pragma once

#include "mri/volumes/gather.h"
#include "volumes/src/scans/study_header.h"

namespace mri {

struct Study {
  std::vector<const StackInfo*> stacks;
  scans::StudyHeader header = {};
  std::string id = {}, patient = {};                   ///< pseudonyms
  std::map<std::string, const StackInfo*> slots = {};  ///< by the name of its column
};

/// Those of a listing's DICOM stacks, with their ids.
std::vector<Study> find_studies(const Listing& listing, int threads, Log& log);

}  // namespace mri
