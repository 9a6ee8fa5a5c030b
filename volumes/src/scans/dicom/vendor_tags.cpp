#include "volumes/src/scans/dicom/vendor_tags.h"

#include <dcmtk/dcmdata/dcdicent.h>
#include <dcmtk/dcmdata/dcdict.h>

#include <charconv>

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"

namespace mri::scans::dicom {
namespace {

constexpr VendorTag siemens_csa{"siemens", "SIEMENS CSA HEADER", 0x0029, 0x10, EVR_OB};
constexpr std::array<VendorTag, 4> b_value_tags{{{"siemens", "SIEMENS MR HEADER", 0x0019, 0x0c, EVR_IS},
                                                 {"ge", "GEMS_PARM_01", 0x0043, 0x39, EVR_IS},
                                                 {"philips", "Philips Imaging DD 001", 0x2001, 0x03, EVR_FL},
                                                 {"uih", "Image Private Header", 0x0065, 0x09, EVR_FD}}};

// Philips leaves rubbish such as 7e75 in images without a weighting.
bool is_b_value(std::optional<double> value) { return value >= 0.0 && value < 1e6; }

// The number after `sign`, unless an underscore and another follow, as in the name of a map made from several.
std::optional<double> number_after(std::string_view text, std::string_view sign) {
  const size_t at = text.find(sign);
  if (at == std::string_view::npos) return std::nullopt;
  int value = 0;
  const char* last = text.data() + text.size();
  const auto [end, failure] = std::from_chars(text.data() + at + sign.size(), last, value);
  return failure == std::errc() && (end == last || *end != '_') ? std::optional<double>(value) : std::nullopt;
}

}  // namespace

void add_vendor_tags_to_dictionary() {
  std::vector<VendorTag> tags{siemens_tile_count, uih_tile_count, uih_tiles, siemens_csa};
  tags.insert(tags.end(), b_value_tags.begin(), b_value_tags.end());
  DcmDataDictionary& dictionary = dcmDataDict.wrlock();
  for (const VendorTag& tag : tags) {
    // The dictionary owns its entries.
    dictionary.addEntry(new DcmDictEntry(tag.group, tag.element, tag.type, "Private", 1, DcmVariableVM, "private",
                                         OFTrue, tag.creator));
  }
  dcmDataDict.wrunlock();
}

DcmTagKey locate(const Attributes& attributes, const VendorTag& tag) {
  const std::optional<Uint16> block = attributes.private_block(tag.group, tag.creator);
  const DcmTagKey key(tag.group, block.value_or(0x10) << 8 | tag.element);
  const DcmElement* element = attributes.find(key);
  // Bytes of an unknown type would read as hexadecimal digits.
  if (element == nullptr || (tag.type != EVR_OB && (element->ident() == EVR_UN || element->ident() == EVR_OB ||
                                                    element->ident() == EVR_UNKNOWN))) {
    return {};
  }
  // Some anonymisers drop a creator and keep its attributes.
  const bool orphaned = !block && attributes.find({tag.group, 0x10}) == nullptr &&
                        lower_case(attributes.text(DCM_Manufacturer)).starts_with(tag.maker);
  return block || orphaned ? key : DcmTagKey();
}

// After a preamble come the entries: each a name of 64 bytes and five words, the fourth of which counts its items. An
// item is four words, the second of which is its length, and then its text, padded to whole words.
std::vector<double> csa_numbers(const Attributes& attributes, std::string_view name) {
  const std::string csa = attributes.bytes(locate(attributes, siemens_csa));
  if (!csa.starts_with("SV10")) return {};
  const auto word = [&](size_t at) -> size_t { return scans::load<uint32_t>(&csa[at]); };
  for (size_t at = 16; at + 84 <= csa.size();) {
    const std::string_view own = std::string_view(csa).substr(at, 64);
    const bool wanted = own.substr(0, own.find('\0')) == name;
    size_t items = word(at + 76);
    std::vector<double> values;
    for (at += 84; items > 0 && at + 16 <= csa.size(); --items) {
      const size_t size = word(at + 4);
      if (wanted) {
        const std::string text = csa.substr(at + 16, size);
        std::ranges::copy(parse_decimals(text.substr(0, text.find('\0'))), std::back_inserter(values));
      }
      at += 16 + (size + 3) / 4 * 4;
    }
    if (wanted) return values;
  }
  return {};
}

std::optional<double> read_b_value(const Attributes& frame, bool for_whole_file) {
  if (const std::optional<double> value = frame.number(DCM_DiffusionBValue); is_b_value(value)) return value;
  if (!for_whole_file) return std::nullopt;
  for (const VendorTag& tag : b_value_tags) {
    std::optional<double> value = frame.number(locate(frame, tag));
    // Some of GE's versions add a thousand million.
    if (value >= 1e9 && tag.group == 0x0043) *value -= 1e9;
    if (is_b_value(value)) return value;
  }
  // The CSA header is still on disk, so it is read only where it may tell.
  if (frame.text(DCM_ImageType).find("DIFFUSION") != std::string::npos) {
    if (const std::vector<double> values = csa_numbers(frame, "B_value"); !values.empty() && is_b_value(values[0]))
      return values[0];
  }
  // Siemens names its sequences like *ep_b800t, which outlives most anonymisers. Toshiba comments b=800.
  const std::string sequence = frame.text(DCM_SequenceName);
  const std::string comments = frame.text(DCM_ImageComments);
  for (const std::optional<double> value : {number_after(sequence, "ep_b"), number_after(sequence, "re_b"),
                                            comments.starts_with("b=") ? number_after(comments, "b=") : std::nullopt}) {
    if (is_b_value(value)) return value;
  }
  return std::nullopt;
}

}  // namespace mri::scans::dicom
