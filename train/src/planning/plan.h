#pragma once

#include "train/src/options/draft.h"
#include "train/src/planning/facts.h"

namespace mri {

struct Planned {
  std::optional<Question> question;  ///< if there is one, `plan` is empty, and the caller asks again with the answer
  RunPlan plan;
  std::vector<PlanNote> notes;  ///< what it has chosen so far and why, and its warnings
};

/// A pure function: it reads no file, clock or device. More facts never change what fewer had decided. Throws an Error
/// for what cannot be done.
Planned plan(const Asked& asked, const Facts& facts);

}  // namespace mri
