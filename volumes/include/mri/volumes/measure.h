#pragma once

// Radiomic features of masks, as the Image Biomarker Standardisation Initiative (IBSI) defines and names them.

#include <filesystem>
#include <string>
#include <vector>

#include "mri/base/log.h"
#include "mri/base/option.h"
#include "mri/volumes/manifest.h"

namespace mri {

struct MeasureOptions {
  DataOptions data = {};
  int bins = 32;               ///< for texture, between each region's lowest and highest value
  bool within_slices = false;  ///< texture then looks at no neighbour in another slice
  int threads = 0;             ///< 0: every core
};

std::vector<OptionGroup> describe(MeasureOptions& options);

/// One class of one mask, in one series.
struct MeasuredRegion {
  std::string exam, series, mask_class;
  std::vector<double> values;  ///< as measure_names(); NaN where one is not defined, as most are for an absent class
};

const std::vector<std::string>& measure_names();

/// For a manifest with masks. Scans are measured as they are stored, with no resampling and no change of their values.
std::vector<MeasuredRegion> measure(const std::filesystem::path& data, const MeasureOptions& options, Log& log);

/// Throws unless `file` is new, or an earlier such table.
void check_may_write_measures(const std::filesystem::path& file);
void write_measures(const std::filesystem::path& file, const std::vector<MeasuredRegion>& regions);

}  // namespace mri
