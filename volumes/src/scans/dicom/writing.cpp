#include "volumes/src/scans/dicom/writing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mri::scans::dicom {

std::string decimals(const std::vector<double>& values) { return fmt::format("{:.9g}", fmt::join(values, "\\")); }

void save(DcmFileFormat& contents, const std::filesystem::path& file) {
  const std::filesystem::path partial = file.parent_path() / ("." + file.filename().string() + ".part");
  const OFCondition status = contents.saveFile(partial.c_str(), EXS_LittleEndianExplicit);
  std::error_code failure;
  if (status.good()) std::filesystem::rename(partial, file, failure);
  if (status.good() && !failure) return;
  const std::string reason = failure ? failure.message() : status.text();
  std::filesystem::remove(partial, failure);
  refuse(file, fmt::format("cannot be written: {}.", reason));
}

}  // namespace mri::scans::dicom
