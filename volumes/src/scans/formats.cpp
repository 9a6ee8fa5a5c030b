#include "volumes/src/scans/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/base/error.h"
#include "mri/volumes/write.h"
#include "volumes/src/scans/annotation.h"

namespace mri {

namespace fs = std::filesystem;

namespace scans {

void refuse(const fs::path& file, const std::string& fault) { throw Error(file.string() + " " + fault); }

void refuse_truncated(const fs::path& file, const std::string& evidence) {
  refuse(file, fmt::format("is truncated: {}. Copy or download it again.", evidence));
}

void refuse_damaged(const fs::path& file, const std::string& evidence) {
  refuse(file, fmt::format("is damaged: {}. Copy or export it again.", evidence));
}

void check_shape(const fs::path& file, const std::array<int64_t, 3>& shape, int64_t volumes) {
  const auto claim = [&] { return fmt::format("{} voxels in {} volume(s)", fmt::join(shape, " x "), volumes); };
  if (std::ranges::min(shape) < 1 || volumes < 1) refuse_damaged(file, "its header claims " + claim());
  if (std::ranges::max(shape) > max_side || shape[0] * shape[1] * shape[2] > max_stack_voxels ||
      volumes > max_volumes) {
    refuse(file, fmt::format("claims {}, over the limit of {} a side, {} a stack and {} volumes. If its header is "
                             "right, crop or split it.",
                             claim(), max_side, max_stack_voxels, max_volumes));
  }
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

#ifndef MRI_WITH_ITK
std::vector<StackInfo> list_with_itk(const fs::path& file) {
  refuse(file, "is NRRD or MetaImage, which this build cannot read. Build with -DMRI_WITH_ITK=ON.");
}
#endif

#ifndef MRI_WITH_DCMTK
void list_dicom(const std::vector<DicomFile>& files, int /*threads*/, Log* /*progress*/, Listing& listing) {
  listing.problems.push_back(files.front().path.string() +
                             " is DICOM, which this build cannot read. Build with -DMRI_WITH_DCMTK=ON.");
}

Annotation read_dicom_annotation(const fs::path& file, const Grid& /*scan*/) {
  refuse(file, "is DICOM, which this build cannot read. Build with -DMRI_WITH_DCMTK=ON.");
}
#endif

}  // namespace scans

#ifndef MRI_WITH_DCMTK
void write_dicom(const fs::path& folder, const Volume& /*volume*/, const DicomSeries& /*series*/) {
  scans::refuse(folder, "cannot be written, since this build lacks DICOM. Build with -DMRI_WITH_DCMTK=ON.");
}
#endif

}  // namespace mri
