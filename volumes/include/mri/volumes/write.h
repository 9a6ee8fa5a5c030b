#pragma once

#include <filesystem>
#include <string>

#include "mri/volumes/volume.h"

// Each file appears whole or not at all, and replaces one of its name. Failures throw an Error that names it.

namespace mri {

/// The real values, without geometry. Integers keep their type unless they are rescaled.
void write_npy(const std::filesystem::path& file, const Volume& volume);

/// NIfTI-1, compressed if the name ends in .gz. A grid that was read from NIfTI keeps its qform and sform.
void write_nifti(const std::filesystem::path& file, const Volume& volume);

/// The UIDs are derived from these fields, so the same series is always written as the same bytes.
struct DicomSeries {
  std::string patient = "phantom";
  std::string study = "1";  ///< any text that tells one patient's studies apart
  std::string description;
  int number = 1;
  /// In ms. With both, it poses as a scanner's own spin echo. Without, it is marked as derived.
  double repetition_time = 0, echo_time = 0;
};

/// A classic MR series with a file for each index of axis 2, in `folder`, which is made if need be. Floats are
/// rounded to 16 bits with a slope and an intercept. Axes 0 and 1 must be at right angles.
void write_dicom(const std::filesystem::path& folder, const Volume& volume, const DicomSeries& series = {});

}  // namespace mri
