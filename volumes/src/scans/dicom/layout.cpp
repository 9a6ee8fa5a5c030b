#include "volumes/src/scans/dicom/layout.h"

#include <dcmtk/dcmdata/dcistrmf.h>
#include <fmt/format.h>

namespace mri::scans::dicom {

namespace fs = std::filesystem;

PixelFile read_frame_sizes(const Attributes& top, const DicomFile& source) {
  constexpr int max_frames = 1 << 18;
  PixelFile file;
  file.path = source.path;
  file.packing = source.packing;
  file.columns = top.integer(DCM_Columns, 0);
  file.rows = top.integer(DCM_Rows, 0);
  file.frames = top.integer(DCM_NumberOfFrames, 1);
  // Some writers give 0 for a classic image. The size of the pixels is checked all the same.
  if (file.frames == 0) file.frames = 1;
  check_shape(file.path, {file.columns, file.rows, 1});
  if (file.frames < 1 || file.frames > max_frames) {
    refuse(file.path,
           fmt::format("claims {} frames, where the limit is {}. Export it again.", file.frames, max_frames));
  }
  return file;
}

std::shared_ptr<PixelFile> read_layout(const Attributes& top, DcmDataset& dataset, DcmElement& pixels,
                                       const DicomFile& source) {
  const fs::path& path = source.path;
  auto file = std::make_shared<PixelFile>(read_frame_sizes(top, source));
  const int bits = top.integer(DCM_BitsAllocated, 0);
  const bool integers = pixels.getTag() == DCM_PixelData;
  if (integers ? bits != 8 && bits != 16 && bits != 32 : bits != 32 && bits != 64) {
    refuse(path, fmt::format("has {} bits a pixel. Export it with 8, 16 or 32.", bits));
  }
  file->type = {!integers ? 'f' : top.integer(DCM_PixelRepresentation, 0) == 1 ? 'i' : 'u', bits / 8};
  file->bits_stored = integers ? top.integer(DCM_BitsStored, bits) : bits;
  if (file->bits_stored < 1 || file->bits_stored > bits) {
    refuse_damaged(path, fmt::format("it stores {} of {} bits", file->bits_stored, bits));
  }
  file->inverted = top.text(DCM_PhotometricInterpretation) == "MONOCHROME1";

  const DcmXfer syntax(dataset.getOriginalXfer());
  const bool encapsulated = pixels.getLengthField() == DCM_UndefinedLength;
  // A codec other than RLE gives values, not words, and an impossible HighBit is a slip of the writer.
  const int high_bit = top.integer(DCM_HighBit, 0);
  if (high_bit >= file->bits_stored && high_bit < bits && (!encapsulated || syntax.getXfer() == EXS_RLELossless)) {
    file->low_bit = high_bit + 1 - file->bits_stored;
  }
  if (encapsulated) return file;
  // Writers disagree on which half of such a word comes first.
  if (integers && bits == 32 && syntax.getByteOrder() == EBO_BigEndian) {
    refuse(path, "has big-endian pixels of 32 bits, whose order is ambiguous. Export it as little-endian.");
  }

  const int64_t frame_bytes = file->pixels() * file->type.bytes;
  const int64_t stored_bytes = pixels.getLengthField();
  if (stored_bytes < frame_bytes * file->frames ||
      stored_bytes > frame_bytes * (file->frames + 1) - 1 + frame_bytes % 2) {
    refuse(path, fmt::format("is truncated or damaged: it has {} bytes of pixels where its header calls for {}. Copy "
                             "or export it again.",
                             stored_bytes, frame_bytes * file->frames));
  }
  const auto* on_disk = dynamic_cast<const DcmInputFileStreamFactory*>(pixels.getInputStream());
  if (on_disk != nullptr && source.packing == Packing::none && syntax.getByteOrder() == EBO_LittleEndian)
    file->offset = on_disk->getOffset();
  return file;
}

std::vector<double> sensible_numbers(const Attributes& frame, const DcmTagKey& tag, size_t count,
                                     const fs::path& file) {
  std::vector<double> values = frame.numbers(tag);
  const bool sane = values.size() == count && std::ranges::all_of(values, [](double x) { return std::abs(x) < 1e6; });
  if (!sane && (!values.empty() || !frame.text(tag).empty())) {
    refuse_damaged(file, fmt::format("its {} is not {} sensible number(s)", DcmTag(tag).getTagName(), count));
  }
  return values;
}

void read_geometry(const Attributes& frame, const fs::path& file, Image& image) {
  const auto numbers = [&](const DcmTagKey& tag, size_t count) { return sensible_numbers(frame, tag, count, file); };
  if (const auto at = numbers(DCM_ImagePositionPatient, 3); !at.empty()) image.position = {at[0], at[1], at[2]};
  if (const auto ways = numbers(DCM_ImageOrientationPatient, 6); !ways.empty()) {
    const Vector3 across{ways[0], ways[1], ways[2]};
    const Vector3 down{ways[3], ways[4], ways[5]};
    // Some derived images give zeros for an orientation that they lack.
    if (length(across) + length(down) > 0) {
      if (std::max({std::abs(length(across) - 1), std::abs(length(down) - 1), std::abs(dot(across, down))}) > 0.02) {
        refuse_damaged(file, "its ImageOrientationPatient is not two unit vectors at right angles");
      }
      image.orientation = {unit(across), unit(down)};
    }
  }
  // The first value parts the rows, so it is the step down a column.
  if (const auto steps = numbers(DCM_PixelSpacing, 2); !steps.empty() && steps[0] > 1e-6 && steps[1] > 1e-6) {
    image.spacing = {steps[1], steps[0]};
  }
  if (!image.is_placed()) image.location = frame.number(DCM_SliceLocation);
  image.thickness = std::abs(frame.number(DCM_SliceThickness).value_or(0));
  image.stated_step = std::abs(frame.number(DCM_SpacingBetweenSlices).value_or(0));
}

Attributes shared_by_frames(const Attributes& top) {
  const std::vector<DcmItem*> groups = top.items(DCM_SharedFunctionalGroupsSequence);
  return {groups.empty() ? nullptr : groups.front(), top};
}

std::vector<DcmItem*> frame_groups(const Attributes& top, const PixelFile& file) {
  std::vector<DcmItem*> groups = top.items(DCM_PerFrameFunctionalGroupsSequence);
  if (!groups.empty() && std::ssize(groups) != file.frames) {
    refuse_damaged(file.path, fmt::format("it has {} frames but describes {}", file.frames, groups.size()));
  }
  return groups;
}

}  // namespace mri::scans::dicom
