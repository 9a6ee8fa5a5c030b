#pragma once

#include "volumes/src/scans/formats.h"

namespace mri::scans {

/// What a listing leaves out. The first six identify a patient, and must reach no cache, run or table but the key file.
struct StudyHeader {
  std::string patient_id, patient_name, birth_date, accession, date, uid;
  std::string sex, site;
  std::optional<double> age;  ///< in years
};

/// Of a DICOM stack, from its first file. Throws an Error.
StudyHeader read_study_header(const StackInfo& stack);

inline constexpr std::array<const char*, 5> header_columns = {"age", "sex", "site", "scanner", "field"};
/// Those, as cells.
std::array<std::string, header_columns.size()> header_cells(const StudyHeader& header, const StackInfo& stack);

}  // namespace mri::scans
