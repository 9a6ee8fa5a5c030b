#pragma once

#include "volumes/src/scans/dicom/attributes.h"

// What makers of scanners keep in private attributes.

namespace mri::scans::dicom {

struct VendorTag {
  const char* maker;  ///< how Manufacturer starts, in lower case
  const char* creator;
  Uint16 group;
  Uint16 element;  ///< within the creator's block
  DcmEVR type;
};

inline constexpr VendorTag siemens_tile_count{"siemens", "SIEMENS MR HEADER", 0x0019, 0x0a, EVR_US};
inline constexpr VendorTag uih_tile_count{"uih", "Image Private Header", 0x0065, 0x50, EVR_DS};
inline constexpr VendorTag uih_tiles{"uih", "Image Private Header", 0x0065, 0x51, EVR_SQ};

/// Tells DCMTK their types, which files with implicit VR do not state.
void add_vendor_tags_to_dictionary();

/// Where a file has the attribute, in a type that can be read. Otherwise a tag that no file has.
DcmTagKey locate(const Attributes& attributes, const VendorTag& tag);

/// The numbers of one entry of Siemens' CSA image header. Empty if there is none.
std::vector<double> csa_numbers(const Attributes& attributes, std::string_view name);

/// In s/mm². Makers' own attributes describe a whole file, so they count only `for_whole_file`.
std::optional<double> read_b_value(const Attributes& frame, bool for_whole_file);

}  // namespace mri::scans::dicom
