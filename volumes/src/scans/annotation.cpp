#include "volumes/src/scans/annotation.h"

#include <fmt/format.h>

#include "volumes/src/scans/formats.h"

namespace mri::scans {

Segment& Annotation::add_segment(int number, std::string name) {
  if (segments.size() == max_segments) refuse(file, fmt::format("is over the limit of {} segments.", max_segments));
  return segments.emplace_back(number, std::move(name));
}

void Annotation::add_voxel(Segment& segment, int64_t voxel) {
  if (!segment.runs.empty() && segment.runs.back().first + segment.runs.back().count == voxel) {
    ++segment.runs.back().count;
    return;
  }
  if (++runs > max_runs)
    refuse(file, fmt::format("is over the limit of {} runs of voxels. Save it as NIfTI.", max_runs));
  segment.runs.push_back({static_cast<int32_t>(voxel), 1});
}

}  // namespace mri::scans
