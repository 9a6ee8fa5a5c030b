// From one file's attributes to its images.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcmetinf.h>
#include <dcmtk/dcmdata/dcuid.h>
#include <fmt/format.h>

#include "mri/base/error.h"
#include "volumes/src/scans/dicom/acquisition.h"
#include "volumes/src/scans/dicom/layout.h"
#include "volumes/src/scans/dicom/mosaic.h"
#include "volumes/src/scans/dicom/values.h"
#include "volumes/src/scans/dicom/vendor_tags.h"
#include "volumes/src/scans/patient_ids.h"

namespace mri::scans::dicom {
namespace {

namespace fs = std::filesystem;

// Private tags need no check of their owner, since a label counts only where it parts a series cleanly.
const std::vector<std::pair<Label, std::vector<DcmTagKey>>> label_tags{
    {Label::stack, {DCM_StackID}},
    {Label::time_point, {DCM_TemporalPositionIndex, DCM_TemporalPositionIdentifier}},
    {Label::diffusion,
     {DCM_DiffusionBValue,
      DCM_DiffusionGradientOrientation,
      {0x0019, 0x100c},
      {0x0019, 0x100e},  // Siemens
      {0x0043, 0x1039},
      {0x0019, 0x10bb},
      {0x0019, 0x10bc},
      {0x0019, 0x10bd},  // GE
      {0x2001, 0x1003},
      {0x2005, 0x1412},
      {0x2005, 0x1413},  // Philips
      {0x0065, 0x1009},
      {0x0065, 0x1037}}},  // UIH
    {Label::contrast,
     {DCM_EchoTime,
      DCM_EffectiveEchoTime,
      DCM_InversionTime,
      DCM_InversionTimes,
      DCM_RepetitionTime,
      DCM_FlipAngle,
      DCM_SequenceName,
      DCM_ASLContext,
      {0x2005, 0x1429}}},  // Philips' label or control
    {Label::cardiac_phase, {DCM_TriggerTime, DCM_NominalCardiacTriggerDelayTime}},
    {Label::coil, {{0x0051, 0x100f}}},  // Siemens, with uncombined elements
    {Label::acquisition, {DCM_AcquisitionNumber, DCM_FrameAcquisitionNumber}},
};

// Empty, with a warning, if it is not in the character set that the file declares.
std::string readable(const Attributes& attributes, const DcmTagKey& tag, const fs::path& file, Header& header) {
  if (std::optional<std::string> text = attributes.readable(tag)) return std::move(*text);
  header.warning = fmt::format("{} has a {} that is not in its declared character set, so it is left empty.",
                               file.string(), DcmTag(tag).getTagName());
  return "";
}

// For values that the standard confines to capitals, digits, spaces and underscores.
std::string code_string(const Attributes& attributes, const DcmTagKey& tag) {
  std::string text = attributes.text(tag);
  for (char& letter : text) letter = letter == '\\' ? '/' : letter < ' ' || letter > '~' ? '?' : letter;
  return text;
}

void read_series(const Attributes& top, const fs::path& file, Header& header) {
  Series& series = header.series;
  series.uid = top.text(DCM_SeriesInstanceUID);
  series.study = hashed(top.text(DCM_StudyInstanceUID));
  const std::string patient = top.text(DCM_PatientID);
  series.patient = is_placeholder_id(patient) ? std::string(anonymous_patient) : hashed(patient);
  series.frame_of_reference = hashed(top.text(DCM_FrameOfReferenceUID));
  if (top.number(DCM_SeriesNumber)) series.number = top.integer(DCM_SeriesNumber, 0);
  series.description = readable(
      top, top.find(DCM_SeriesDescription) != nullptr ? DCM_SeriesDescription : DCM_ProtocolName, file, header);
  series.scanner = readable(top, DCM_Manufacturer, file, header);
  const std::string model = readable(top, DCM_ManufacturerModelName, file, header);
  series.scanner += (series.scanner.empty() || model.empty() ? "" : " ") + model;
  series.modality = code_string(top, DCM_Modality);
}

BodySide side_of(const Attributes& frames) {
  for (const DcmTagKey& tag : {DCM_FrameLaterality, DCM_ImageLaterality, DCM_Laterality}) {
    const std::string code = code_string(frames, tag);
    if (code == "L" || code == "LEFT") return BodySide::left;
    if (code == "R" || code == "RIGHT") return BodySide::right;
    if (code == "B" || code == "U") return BodySide::neither;
  }
  return BodySide::unknown;
}

std::string image_type(const Attributes& frame) {
  std::string type = code_string(frame, frame.find(DCM_FrameType) != nullptr ? DCM_FrameType : DCM_ImageType);
  std::string component = code_string(frame, DCM_ComplexImageComponent);
  // GE gives all four components one image type.
  if (frame.text({0x0043, 0x0010}) == "GEMS_PARM_01") {
    constexpr std::array names{"", "PHASE", "REAL", "IMAGINARY"};
    if (const int code = frame.integer({0x0043, 0x102f}, 0); code >= 1 && code <= 3) component = names[code];
  }
  return component.empty() ? type : type + "/" + component;
}

Moment moment_of(const Attributes& frame) {
  Moment moment;
  moment.time_point = frame.number(DCM_TemporalPositionIndex, DCM_TemporalPositionIdentifier);
  moment.acquisition = frame.number(DCM_FrameAcquisitionNumber, DCM_AcquisitionNumber);
  moment.date = frame.number(DCM_AcquisitionDate).value_or(0);
  moment.time = frame.number(DCM_FrameAcquisitionDateTime, DCM_AcquisitionTime);
  moment.trigger = frame.number(DCM_NominalCardiacTriggerDelayTime, DCM_TriggerTime);
  moment.instance = frame.number(DCM_InstanceNumber).value_or(0);
  moment.dimensions = frame.numbers(DCM_DimensionIndexValues);
  return moment;
}

Image read_image(const Attributes& frame, const std::shared_ptr<const PixelFile>& file, std::string& warning) {
  Image image;
  image.slice.file = file;
  read_geometry(frame, file->path, image);
  image.slice.rescale = read_rescale(frame, file->path, warning);
  image.type = image_type(frame);
  image.echo_time = frame.number(DCM_EffectiveEchoTime, DCM_EchoTime);
  image.echo_number = frame.number(DCM_EchoNumbers).value_or(0);
  image.b_value = read_b_value(frame, file->frames == 1);
  image.inversion_time = frame.number(DCM_InversionTimes, DCM_InversionTime);
  image.flip_angle = frame.number(DCM_FlipAngle).value_or(0);
  image.moment = moment_of(frame);
  for (const auto& [label, tags] : label_tags) {
    uint64_t& hash = image.labels[static_cast<size_t>(label)];
    for (const DcmTagKey& tag : tags) hash = stable_hash(frame.text(tag), hash);
  }
  if (image.b_value > 0) image.labels[static_cast<size_t>(Label::diffusion)] += std::llround(*image.b_value);
  const std::string_view path = file->path.native();
  image.labels[static_cast<size_t>(Label::folder)] = stable_hash(path.substr(0, path.rfind('/') + 1));
  return image;
}

std::vector<Image> read_images(const Attributes& top, const std::shared_ptr<const PixelFile>& file,
                               std::string& warning) {
  const Attributes shared = shared_by_frames(top);
  const std::vector<DcmItem*> groups = frame_groups(top, *file);
  std::vector<Image> images;
  if (groups.empty()) {
    Image image = read_image(shared, file, warning);
    // One position cannot place several frames.
    if (file->frames > 1) image.position.reset();
    images.assign(file->frames, image);
  }
  for (DcmItem* group : groups) images.push_back(read_image(Attributes(group, shared), file, warning));
  for (int frame = 0; frame < file->frames; ++frame) images[frame].slice.frame = images[frame].moment.frame = frame;
  return images;
}

void read_contents(DcmFileFormat& parsed, const Attributes& top, const DicomFile& source, Header& header) {
  const fs::path& file = source.path;
  std::string kind = top.text(DCM_SOPClassUID);
  if (kind.empty()) kind = Attributes(*parsed.getMetaInfo()).text(DCM_MediaStorageSOPClassUID);
  header.series.screenshot = kind.starts_with(UID_SecondaryCaptureImageStorage);
  DcmElement* pixels = pixel_element(*parsed.getDataset());
  // A file that is cut between two attributes parses without an error.
  if (parsed.getDataset()->card() == 0 ||
      (pixels == nullptr && (kind.empty() || dcmIsImageStorageSOPClassUID(kind.c_str())))) {
    refuse_truncated(file, "it ends before its pixels");
  }
  constexpr std::string_view label_map_storage = "1.2.840.10008.5.1.4.1.1.66.7";
  header.annotation = kind == UID_RTStructureSetStorage || kind == UID_SegmentationStorage ||
                      kind == label_map_storage || (pixels != nullptr && top.find(DCM_SegmentSequence) != nullptr);
  if (header.annotation) {
    header.passed_over = "with a segmentation or contours, which can be given as a mask";
  } else if (pixels == nullptr) {
    header.passed_over = "without an image";
  } else if (top.integer(DCM_SamplesPerPixel, 1) != 1 || top.text(DCM_PhotometricInterpretation) == "PALETTE COLOR") {
    header.passed_over = "in colour";
  } else if (kind == UID_RTDoseStorage || header.series.modality == "SEG") {
    header.passed_over = "with a segmentation or a dose";
  } else {
    const std::shared_ptr<PixelFile> layout = read_layout(top, *parsed.getDataset(), *pixels, source);
    layout->padding = read_padding(top, *layout);
    header.images = read_images(top, layout, header.warning);
    const Attributes shared = shared_by_frames(top);
    const std::vector<DcmItem*> groups = frame_groups(top, *layout);
    header.series.side = side_of(shared);
    header.series.acquisition = read_acquisition(Attributes(groups.empty() ? nullptr : groups.front(), shared));
    const int64_t spare = pixels->getLengthField() - layout->pixels() * layout->frames * layout->type.bytes;
    if (spare > 1 && pixels->getLengthField() != DCM_UndefinedLength) {
      header.warning = fmt::format("{} has {} bytes after its last pixel, which are ignored.", file.string(), spare);
    }
    split_mosaic(top, header);
  }
}

}  // namespace

Header read_header(const DicomFile& file) {
  start_toolkit();
  Header header;
  ParsedFile parsed;
  try {
    parsed.load(file);
  } catch (const Error& error) {
    header.damage = error.what();
  }
  const Attributes top(parsed.dataset());
  read_series(top, file.path, header);
  // The UID is whole only if a later attribute was reached.
  const bool uid_is_whole = top.find(DCM_Rows) != nullptr;
  try {
    if (header.damage.empty()) read_contents(parsed.format(), top, file, header);
  } catch (const Error& error) {
    header.damage = error.what();
  }
  if (!header.damage.empty() && !uid_is_whole) header.series.uid.clear();
  return header;
}

}  // namespace mri::scans::dicom
