#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcfilefo.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/internal/memory_file.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans::dicom {

/// Silences DCMTK's log and registers its decoders, once. Throws an Error if it has no dictionary.
void start_toolkit();

class ParsedFile {
 public:
  /// Leaves long values unread until they are needed. If it throws an Error, what came before the fault is kept.
  void load(const DicomFile& source);

  DcmFileFormat& format() { return format_; }
  DcmDataset& dataset() { return *format_.getDataset(); }

 private:
  std::optional<MemoryFile> unpacked_;
  DcmFileFormat format_;
};

/// Integer or floating-point pixel data, or null.
DcmElement* pixel_element(DcmDataset& dataset);

/// The same on every machine, unlike std::hash.
uint64_t stable_hash(std::string_view text, uint64_t seed = 0);

/// What is kept of an identifier: its hash, in hexadecimal. Empty stays empty.
std::string hashed(const std::string& identifier);

}  // namespace mri::scans::dicom
