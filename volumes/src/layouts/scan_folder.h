#pragma once

#include <optional>

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// The exams of a folder or an archive that has no table, for predicting. An exam is a DICOM study, or else a file, or
/// with several series the files of one folder. Nothing if it all is one exam.
std::optional<Roster> read_scan_folder(const std::filesystem::path& root, const DatasetRequest& request, Log& log);

}  // namespace mri
