// From one file's attributes to its images.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcistrmf.h>
#include <dcmtk/dcmdata/dcmetinf.h>
#include <dcmtk/dcmdata/dcspchrs.h>
#include <dcmtk/dcmdata/dcuid.h>
#include <fmt/format.h>

#include <charconv>

#include "mri/volumes/error.h"
#include "volumes/src/scans/dicom/images.h"
#include "volumes/src/scans/dicom/toolkit.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans::dicom {
namespace {

namespace fs = std::filesystem;

constexpr int max_frames = 1 << 18;

// An item's elements, found without DCMTK's walk through a list. Those it lacks come from `outer`.
class Attributes {
 public:
  explicit Attributes(DcmItem& item) {
    elements_.reserve(item.card());
    add(item, 0);
  }
  /// Of a shared or per-frame functional group, with the sequences in it flattened.
  Attributes(DcmItem* group, const Attributes& outer) : outer_(&outer) {
    if (group != nullptr) add(*group, 2);
    std::ranges::stable_sort(elements_, {}, &Entry::first);
  }

  [[nodiscard]] DcmElement* find(const DcmTagKey& tag) const {
    const auto found = std::ranges::lower_bound(elements_, tag.hash(), {}, &Entry::first);
    if (found != elements_.end() && found->first == tag.hash()) return found->second;
    return outer_ != nullptr ? outer_->find(tag) : nullptr;
  }

  /// All values, with backslashes between them.
  [[nodiscard]] std::string text(const DcmTagKey& tag) const {
    OFString value;
    // Parting a long value takes DCMTK quadratic time, and none that we use is long.
    if (DcmElement* element = find(tag); element != nullptr && element->getLengthField() <= 1024) {
      element->getOFStringArray(value);
    }
    return {value.c_str()};
  }

  /// Empty if absent, and also if any value is not a finite number.
  [[nodiscard]] std::vector<double> numbers(const DcmTagKey& tag) const {
    std::vector<double> values;
    const std::string all = text(tag);
    for (size_t start = 0; start < all.size();) {
      const size_t end = std::min(all.find('\\', start), all.size());
      const char* first = all.data() + std::min(all.find_first_not_of("+ ", start), end);
      const auto [stop, failure] = std::from_chars(first, all.data() + end, values.emplace_back());
      if (failure != std::errc() || stop != all.data() + end || !std::isfinite(values.back())) return {};
      start = end + 1;
    }
    return values;
  }

  [[nodiscard]] std::optional<double> number(const DcmTagKey& tag) const {
    const std::vector<double> values = numbers(tag);
    return values.empty() ? std::nullopt : std::optional(values.front());
  }
  [[nodiscard]] double number(const DcmTagKey& tag, const DcmTagKey& else_tag) const {
    const std::optional<double> first = number(tag);
    return first ? *first : number(else_tag).value_or(0);
  }
  [[nodiscard]] int integer(const DcmTagKey& tag, int if_absent) const {
    return static_cast<int>(std::clamp(number(tag).value_or(if_absent), -2147483647.0, 2147483647.0));
  }

  [[nodiscard]] std::vector<DcmItem*> items(const DcmTagKey& tag) const {
    std::vector<DcmItem*> found;
    DcmElement* sequence = find(tag);
    if (sequence == nullptr || sequence->ident() != EVR_SQ) return found;
    for (DcmObject* item = nullptr; (item = sequence->nextInContainer(item)) != nullptr;) {
      found.push_back(static_cast<DcmItem*>(item));
    }
    return found;
  }

 private:
  using Entry = std::pair<Uint32, DcmElement*>;

  void add(DcmItem& item, int levels_below) {
    for (DcmObject* next = nullptr; (next = item.nextInContainer(next)) != nullptr;) {
      const DcmTag& tag = next->getTag();
      if (next->ident() != EVR_SQ || levels_below == 0) {
        if (!next->isLeaf() || next->getLengthField() > 0)
          elements_.emplace_back(tag.hash(), static_cast<DcmElement*>(next));
      } else if (DcmObject* first = next->nextInContainer(nullptr); first != nullptr && !tag.isPrivate()) {
        // Philips' private group repeats public attributes with other values.
        add(*static_cast<DcmItem*>(first), levels_below - 1);
      }
    }
  }

  std::vector<Entry> elements_;
  const Attributes* outer_ = nullptr;
};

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

// As UTF-8 on one line. Empty, with a warning, if it is not in the character set that the file declares.
std::string readable(const Attributes& attributes, const DcmTagKey& tag, const fs::path& file, Header& header) {
  std::string text = attributes.text(tag);
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 127; };
  // Printable ASCII reads the same in every set, and a converter costs more than the rest of a header.
  if (std::ranges::none_of(text, [&](unsigned char letter) { return is_control(letter) || letter > 127; })) return text;
  DcmSpecificCharacterSet converter;
  OFString converted;
  if (converter.selectCharacterSet(attributes.text(DCM_SpecificCharacterSet).c_str()).bad() ||
      converter.convertString(text.c_str(), converted).bad()) {
    header.warning = fmt::format("{} has a {} that is not in its declared character set, so it is left empty.",
                                 file.string(), DcmTag(tag).getTagName());
    return "";
  }
  text = converted.c_str();
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

// For values that the standard confines to capitals, digits, spaces and underscores.
std::string code_string(const Attributes& attributes, const DcmTagKey& tag) {
  std::string text = attributes.text(tag);
  for (char& letter : text) letter = letter == '\\' ? '/' : letter < ' ' || letter > '~' ? '?' : letter;
  return text;
}

void read_series(const Attributes& top, const fs::path& file, Header& header) {
  const auto hashed = [&](const DcmTagKey& tag) {
    const std::string text = top.text(tag);
    return text.empty() ? text : fmt::format("{:016x}", stable_hash(text));
  };
  Series& series = header.series;
  series.uid = top.text(DCM_SeriesInstanceUID);
  series.study = hashed(DCM_StudyInstanceUID);
  series.patient = hashed(DCM_PatientID);
  if (top.number(DCM_SeriesNumber)) series.number = top.integer(DCM_SeriesNumber, 0);
  series.description = readable(
      top, top.find(DCM_SeriesDescription) != nullptr ? DCM_SeriesDescription : DCM_ProtocolName, file, header);
  series.scanner = readable(top, DCM_Manufacturer, file, header);
  const std::string model = readable(top, DCM_ManufacturerModelName, file, header);
  series.scanner += (series.scanner.empty() || model.empty() ? "" : " ") + model;
  series.modality = code_string(top, DCM_Modality);
}

std::shared_ptr<PixelFile> read_layout(const Attributes& top, DcmDataset& dataset, DcmElement& pixels,
                                       const fs::path& path) {
  auto file = std::make_shared<PixelFile>();
  file->path = path;
  file->columns = top.integer(DCM_Columns, 0);
  file->rows = top.integer(DCM_Rows, 0);
  file->frames = top.integer(DCM_NumberOfFrames, 1);
  // Some writers give 0 for a classic image. The size of the pixels is checked all the same.
  if (file->frames == 0) file->frames = 1;
  check_shape(path, {file->columns, file->rows, 1});
  if (file->frames < 1 || file->frames > max_frames) {
    refuse(path, fmt::format("claims {} frames, where the limit is {}. Export it again.", file->frames, max_frames));
  }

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
  if (on_disk != nullptr && syntax.getByteOrder() == EBO_LittleEndian) file->offset = on_disk->getOffset();
  return file;
}

void read_geometry(const Attributes& frame, const fs::path& file, Image& image) {
  const auto numbers = [&](const DcmTagKey& tag, size_t count) {
    std::vector<double> values = frame.numbers(tag);
    const bool sane = values.size() == count && std::ranges::all_of(values, [](double x) { return std::abs(x) < 1e6; });
    if (!sane && (!values.empty() || !frame.text(tag).empty())) {
      refuse_damaged(file, fmt::format("its {} is not {} sensible number(s)", DcmTag(tag).getTagName(), count));
    }
    return values;
  };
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
  if (const auto slope = numbers(DCM_RescaleSlope, 1); !slope.empty() && slope[0] != 0)
    image.slice.rescale.slope = slope[0];
  if (const auto intercept = numbers(DCM_RescaleIntercept, 1); !intercept.empty())
    image.slice.rescale.intercept = intercept[0];
  if (!image.is_placed()) image.location = frame.number(DCM_SliceLocation);
  image.thickness = std::abs(frame.number(DCM_SliceThickness).value_or(0));
  image.stated_step = std::abs(frame.number(DCM_SpacingBetweenSlices).value_or(0));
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

Image read_image(const Attributes& frame, const std::shared_ptr<const PixelFile>& file) {
  Image image;
  image.slice.file = file;
  read_geometry(frame, file->path, image);
  image.type = image_type(frame);
  image.echo_time = frame.number(DCM_EffectiveEchoTime, DCM_EchoTime);
  image.echo_number = frame.number(DCM_EchoNumbers).value_or(0);
  image.moment = moment_of(frame);
  for (const auto& [label, tags] : label_tags) {
    uint64_t& hash = image.labels[static_cast<size_t>(label)];
    for (const DcmTagKey& tag : tags) hash = stable_hash(frame.text(tag), hash);
  }
  const std::string_view path = file->path.native();
  image.labels[static_cast<size_t>(Label::folder)] = stable_hash(path.substr(0, path.rfind('/') + 1));
  return image;
}

std::vector<Image> read_images(const Attributes& top, const std::shared_ptr<const PixelFile>& file) {
  const std::vector<DcmItem*> shared_groups = top.items(DCM_SharedFunctionalGroupsSequence);
  const Attributes shared(shared_groups.empty() ? nullptr : shared_groups.front(), top);
  const std::vector<DcmItem*> groups = top.items(DCM_PerFrameFunctionalGroupsSequence);
  if (!groups.empty() && std::ssize(groups) != file->frames) {
    refuse_damaged(file->path, fmt::format("it has {} frames but describes {}", file->frames, groups.size()));
  }
  std::vector<Image> images;
  if (groups.empty()) {
    Image image = read_image(shared, file);
    // One position cannot place several frames.
    if (file->frames > 1) image.position.reset();
    images.assign(file->frames, image);
  }
  for (DcmItem* group : groups) images.push_back(read_image(Attributes(group, shared), file));
  for (int frame = 0; frame < file->frames; ++frame) images[frame].slice.frame = images[frame].moment.frame = frame;
  return images;
}

bool is_mosaic(const Attributes& top) {
  const std::string type = top.text(DCM_ImageType);
  const bool siemens_tiles = top.text({0x0019, 0x0010}) == "SIEMENS MR HEADER" && top.integer({0x0019, 0x100a}, 0) > 1;
  const bool uih_tiles = top.text({0x0065, 0x0010}) == "Image Private Header" && top.integer({0x0065, 0x1050}, 0) > 1;
  return type.find("MOSAIC") != std::string::npos || type.find("VFRAME") != std::string::npos || siemens_tiles ||
         uih_tiles;
}

void read_contents(DcmFileFormat& parsed, const Attributes& top, const fs::path& file, Header& header) {
  std::string kind = top.text(DCM_SOPClassUID);
  if (kind.empty()) kind = Attributes(*parsed.getMetaInfo()).text(DCM_MediaStorageSOPClassUID);
  header.series.screenshot = kind.starts_with(UID_SecondaryCaptureImageStorage);
  DcmElement* pixels = pixel_element(*parsed.getDataset());
  // A file that is cut between two attributes parses without an error.
  if (parsed.getDataset()->card() == 0 ||
      (pixels == nullptr && (kind.empty() || dcmIsImageStorageSOPClassUID(kind.c_str())))) {
    refuse_truncated(file, "it ends before its pixels");
  }
  if (pixels == nullptr) {
    header.passed_over = "without an image";
  } else if (top.integer(DCM_SamplesPerPixel, 1) != 1 || top.text(DCM_PhotometricInterpretation) == "PALETTE COLOR") {
    header.passed_over = "in colour";
  } else if (kind == UID_SegmentationStorage || kind == UID_RTDoseStorage) {
    header.passed_over = "with a segmentation or a dose";
  } else {
    const std::shared_ptr<const PixelFile> layout = read_layout(top, *parsed.getDataset(), *pixels, file);
    header.images = read_images(top, layout);
    const int64_t spare = pixels->getLengthField() - layout->pixels() * layout->frames * layout->type.bytes;
    if (spare > 1 && pixels->getLengthField() != DCM_UndefinedLength) {
      header.warning = fmt::format("{} has {} bytes after its last pixel, which are ignored.", file.string(), spare);
    }
    if (is_mosaic(top)) header.declined = "is a mosaic, with many slices tiled in one image. Convert it with dcm2niix.";
    if (top.find(DCM_ModalityLUTSequence) != nullptr) {
      header.warning = file.string() + " maps its values through a Modality LUT, which is not applied.";
    }
  }
}

}  // namespace

Header read_header(const fs::path& file) {
  start_toolkit();
  Header header;
  DcmFileFormat parsed;
  try {
    load(file, parsed);
  } catch (const Error& error) {
    header.damage = error.what();
  }
  const Attributes top(*parsed.getDataset());
  read_series(top, file, header);
  // The UID is whole only if a later attribute was reached.
  const bool uid_is_whole = top.find(DCM_Rows) != nullptr;
  try {
    if (header.damage.empty()) read_contents(parsed, top, file, header);
  } catch (const Error& error) {
    header.damage = error.what();
  }
  if (!header.damage.empty() && !uid_is_whole) header.series.uid.clear();
  return header;
}

}  // namespace mri::scans::dicom
