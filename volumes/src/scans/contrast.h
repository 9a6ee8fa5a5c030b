#pragma once

#include "mri/volumes/read.h"

namespace mri::scans {

inline constexpr std::array<std::string_view, 9> contrast_names = {"t1",   "t1c", "t2",  "flair", "pd",
                                                                   "stir", "dwi", "adc", "swi"};

struct ContrastCall {
  std::string contrast;  ///< one of contrast_names, maybe with _fs; or empty
  std::string why_none = {};
};

/// Of a DICOM stack whose plane is set: by its physics, and by its name only where those leave a choice.
ContrastCall tell_contrast(const StackInfo& stack);

}  // namespace mri::scans
