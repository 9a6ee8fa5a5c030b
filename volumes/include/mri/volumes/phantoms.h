#pragma once

#include <filesystem>

#include "mri/base/log.h"

namespace mri {

enum class PhantomFormat {
  mixed,  ///< the three others in turn
  npy,
  nifti,
  dicom,
};

struct PhantomOptions {
  int train = 120;  ///< exams in each split
  int valid = 40;
  int test = 0;
  int size = 64;  ///< pixels a side
  int min_depth = 12;
  int max_depth = 32;
  PhantomFormat format = PhantomFormat::mixed;
  int seed = 0;
  double lesion = 1;  ///< its brightness, as a multiple of the usual
};

/// Writes sagittal stacks into a new or empty folder. Two in five have a small bright lesion, and nothing else depends
/// on the label, `lesion`. Returns the path of their manifest.
std::filesystem::path write_phantoms(const std::filesystem::path& folder, const PhantomOptions& options, Log& log);

}  // namespace mri
