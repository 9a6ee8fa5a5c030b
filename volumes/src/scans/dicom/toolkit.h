#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcfilefo.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace mri::scans::dicom {

/// Silences DCMTK's log and registers its decoders, once. Throws an Error if it has no dictionary.
void start_toolkit();

/// Parses a file, leaving long values on disk. If it throws an Error, `parsed` holds what came before the fault.
void load(const std::filesystem::path& file, DcmFileFormat& parsed);

/// Integer or floating-point pixel data, or null.
DcmElement* pixel_element(DcmDataset& dataset);

/// The same on every machine, unlike std::hash.
uint64_t stable_hash(std::string_view text, uint64_t seed = 0);

}  // namespace mri::scans::dicom
