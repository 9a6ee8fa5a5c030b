#pragma once

#include "volumes/internal/cache/entry.h"
#include "volumes/internal/layouts/roster.h"

namespace mri {

/// In place of an exam, for a doubt about the data as a whole.
inline constexpr size_t no_exam = SIZE_MAX;

/// A roster with all its scans read. The problems that stop `fit` are with the roster's entries.
struct Survey {
  Roster roster = {};
  CacheEntries stacks = {};
  std::vector<std::pair<size_t, Problem>> doubts = {};  ///< problems that stop nothing, each with its exam
  /// What the readers said. A text that several exams share is given once.
  std::vector<std::string> notes = {};
  std::vector<std::string> warnings = {};
  std::vector<std::vector<StackMask>> masks = {};  ///< as Dataset::stack_masks
  PrepareOptions prepare = {};                     ///< as Dataset::prepare
};

/// Without a `source`, the scans are read from the roster's paths.
Survey survey(Roster roster, const DatasetRequest& request, Log& log, const VolumeSource& source = {});

}  // namespace mri
