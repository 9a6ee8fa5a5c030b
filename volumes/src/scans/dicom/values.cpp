#include "volumes/src/scans/dicom/values.h"

#include <fmt/format.h>

#include "volumes/src/scans/dicom/layout.h"

namespace mri::scans::dicom {
namespace {

// One is kept as a decimal of a few digits and the other as a double.
bool is_same_rescale(const Rescale& a, const Rescale& b) {
  return std::abs(a.slope - b.slope) <= 1e-4 * std::abs(a.slope) &&
         std::abs(a.intercept - b.intercept) <= 1e-4 * std::abs(a.intercept) + 1e-2 * std::abs(a.slope);
}

// Nothing if the mappings are tables, or are several that differ.
std::optional<Rescale> one_line_of(const std::vector<DcmItem*>& mappings) {
  std::optional<Rescale> line;
  for (DcmItem* item : mappings) {
    const Attributes mapping(*item);
    const Rescale own{mapping.number(DCM_RealWorldValueSlope).value_or(0),
                      mapping.number(DCM_RealWorldValueIntercept).value_or(0)};
    if (own.slope == 0 || (line && !is_same_rescale(*line, own))) return std::nullopt;
    line = own;
  }
  return line;
}

}  // namespace

Rescale read_rescale(const Attributes& frame, const std::filesystem::path& file, std::string& warning) {
  Rescale rescale;
  if (const auto slope = sensible_numbers(frame, DCM_RescaleSlope, 1, file); !slope.empty() && slope[0] != 0)
    rescale.slope = slope[0];
  if (const auto intercept = sensible_numbers(frame, DCM_RescaleIntercept, 1, file); !intercept.empty())
    rescale.intercept = intercept[0];
  if (frame.find(DCM_ModalityLUTSequence) != nullptr)
    warning = file.string() + " maps its values through a Modality LUT, which is not applied.";

  const std::vector<DcmItem*> mappings = frame.items(DCM_RealWorldValueMappingSequence);
  if (mappings.empty()) return rescale;
  const std::optional<Rescale> line = one_line_of(mappings);
  if (line && rescale == Rescale{}) return *line;
  if (!line || !is_same_rescale(*line, rescale)) {
    warning = fmt::format("{} has a RealWorldValueMappingSequence that is not applied, since it {}.", file.string(),
                          line ? "differs from its RescaleSlope and RescaleIntercept, which are"
                               : "is a table, or several mappings that differ");
  }
  return rescale;
}

std::optional<std::array<double, 2>> read_padding(const Attributes& top, const PixelFile& file) {
  const bool integers = file.type.kind != 'f';
  const bool singles = file.type.bytes == 4;
  const auto stored = [&](const DcmTagKey& tag) {
    std::optional<double> value = top.number(tag);
    // Writers mix up the signed and the unsigned form of these attributes.
    if (value && integers && file.type.bytes == 2) {
      if (file.type.kind == 'i' && *value > INT16_MAX) *value -= 1 << 16;
      if (file.type.kind == 'u' && *value < 0) *value += 1 << 16;
    }
    // The text that DCMTK gives is not the float's exact value.
    if (value && !integers && singles && std::abs(*value) <= std::numeric_limits<float>::max())
      *value = static_cast<float>(*value);
    return value;
  };
  const std::optional<double> value = stored(integers  ? DCM_PixelPaddingValue
                                             : singles ? DCM_FloatPixelPaddingValue
                                                       : DCM_DoubleFloatPixelPaddingValue);
  if (!value) return std::nullopt;
  const double limit = stored(integers  ? DCM_PixelPaddingRangeLimit
                              : singles ? DCM_FloatPixelPaddingRangeLimit
                                        : DCM_DoubleFloatPixelPaddingRangeLimit)
                           .value_or(*value);
  return std::array{std::min(*value, limit), std::max(*value, limit)};
}

}  // namespace mri::scans::dicom
