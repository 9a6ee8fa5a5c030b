#include "volumes/src/scans/study_header.h"

#include <fmt/format.h>

namespace mri::scans {

std::array<std::string, header_columns.size()> header_cells(const StudyHeader& header, const StackInfo& stack) {
  const double tesla = stack.acquisition.tesla;
  // Siemens states 2.89 for what everyone calls 3 T.
  const double nominal =
      tesla > 1.2 && std::abs(tesla - std::round(2 * tesla) / 2) < 0.15 ? std::round(2 * tesla) / 2 : tesla;
  return {header.age ? fmt::to_string(*header.age) : "", header.sex, header.site, stack.scanner,
          tesla > 0 ? fmt::format("{:.3g}", nominal) : ""};
}

#ifndef MRI_WITH_DCMTK
StudyHeader read_study_header(const StackInfo& stack) { refuse(stack.files.front(), "is not DICOM."); }
#endif

}  // namespace mri::scans
