#pragma once

// What PrepareOptions leave to the data: one spacing for all scans, and one scale for each quantitative series.

#include "volumes/src/cache/scan_path.h"

namespace mri {

/// The request's options with those settled, from the training exams, or from all where there are none. It reads
/// their headers and a sample of any maps, and the cache keeps what they showed.
PrepareOptions choose_preparation(const Roster& roster, ScanPaths& paths, const DatasetRequest& request, Log& log);

PrepareOptions choose_preparation(const Roster& roster, const VolumeSource& source, const DatasetRequest& request,
                                  Log& log);

}  // namespace mri
