#include "volumes/src/scans/dicom/segmentation.h"

#include <dcmtk/dcmdata/dcfcache.h>
#include <fmt/format.h>

#include <map>

#include "volumes/src/scans/dicom/layout.h"

namespace mri::scans::dicom {
namespace {

constexpr int64_t max_segmentation_pixels = int64_t{1} << 32;

struct SegmentFrame {
  Image image;
  int segment = 0;
  int64_t first_voxel = 0;
};

std::vector<SegmentFrame> read_frames(const Attributes& top, const PixelFile& file, int usual_segment) {
  const Attributes shared = shared_by_frames(top);
  const std::vector<DcmItem*> groups = frame_groups(top, file);
  std::vector<SegmentFrame> frames(file.frames);
  for (int index = 0; index < file.frames; ++index) {
    const Attributes own(groups.empty() ? nullptr : groups[index], shared);
    frames[index].segment = own.integer(DCM_ReferencedSegmentNumber, usual_segment);
    Image& image = frames[index].image;
    read_geometry(own, file.path, image);
    if (!image.is_placed() || !image.spacing || (groups.empty() && file.frames > 1))
      refuse(file.path, "is a SEG that does not say where its frames lie. Export it again, or save it as NIfTI.");
    const Image& first = frames.front().image;
    for (int axis = 0; axis < 2; ++axis) {
      if (length((*image.orientation)[axis] - (*first.orientation)[axis]) > 2e-3 ||
          std::abs((*image.spacing)[axis] / (*first.spacing)[axis] - 1) > 1e-3)
        refuse(file.path, "is a SEG whose frames differ in orientation or pixel size. Export one for each series.");
    }
  }
  return frames;
}

// The steps from slice to slice that the frames may have been drawn with, the most credible first. In RAS.
std::vector<Vector3> likely_steps(const std::vector<SegmentFrame>& frames, const Grid& scan) {
  const Image& first = frames.front().image;
  const Vector3 normal = unit(cross((*first.orientation)[0], (*first.orientation)[1]));
  std::vector<double> depths;
  depths.reserve(frames.size());
  for (const SegmentFrame& frame : frames) depths.push_back(dot(*frame.image.position, normal));
  std::ranges::sort(depths);
  double least_gap = 0;
  for (size_t i = 1; i < depths.size(); ++i) {
    const double gap = depths[i] - depths[i - 1];
    if (gap > 0.02 && (least_gap == 0 || gap < least_gap)) least_gap = gap;
  }
  const Vector3 up = swap_ras_lps(normal);
  std::vector<Vector3> steps{up * first.stated_step};
  if (std::abs(first.thickness - least_gap) < 0.02) steps.push_back(up * least_gap);
  for (int axis = 0; axis < 3; ++axis) {
    const Vector3 across_slices = cross(column(scan.affine, (axis + 1) % 3), column(scan.affine, (axis + 2) % 3));
    if (std::abs(dot(unit(across_slices), up)) > 0.9999) steps.push_back(column(scan.affine, axis));
  }
  // One gap carries the rounding of two positions, which the whole span shares out.
  const double span = depths.back() - depths.front();
  if (least_gap > 0) steps.push_back(up * (span / std::round(span / least_gap)));
  steps.push_back(up * first.thickness);
  return steps;
}

// The box of voxels that holds all frames.
Grid place_frames(std::vector<SegmentFrame>& frames, const PixelFile& file, const Grid& scan) {
  const Image& first = frames.front().image;
  const Vector3 across = swap_ras_lps((*first.orientation)[0] * (*first.spacing)[0]);
  const Vector3 down = swap_ras_lps((*first.orientation)[1] * (*first.spacing)[1]);
  const Vector3 origin = swap_ras_lps(*first.position);
  double least_error = INFINITY;
  for (const Vector3& step : likely_steps(frames, scan)) {
    const Affine lattice = affine_from({across, down, step, origin});
    if (!is_usable(lattice)) continue;
    std::vector<Vector3> corners;
    Vector3 low{};
    Vector3 high{};
    double error = 0;
    for (const SegmentFrame& frame : frames) {
      const Vector3 exact = in_steps(lattice, swap_ras_lps(*frame.image.position) - origin);
      Vector3& corner = corners.emplace_back();
      for (int axis = 0; axis < 3; ++axis) {
        corner[axis] = std::round(exact[axis]);
        error = std::max(error, std::abs(exact[axis] - corner[axis]));
        low[axis] = std::min(low[axis], corner[axis]);
        high[axis] = std::max(high[axis], corner[axis]);
      }
    }
    least_error = std::min(least_error, error);
    if (error > 0.2) continue;
    const auto extent = [&](int axis) { return std::llround(std::min(high[axis] - low[axis], 1e9)); };
    const Grid grid{{extent(0) + file.columns, extent(1) + file.rows, extent(2) + 1},
                    affine_from({across, down, step, origin + across * low[0] + down * low[1] + step * low[2]}),
                    true,
                    true,
                    2};
    check_shape(file.path, grid.shape);
    for (size_t index = 0; index < frames.size(); ++index) {
      const Vector3 at = corners[index] - low;
      frames[index].first_voxel =
          (std::llround(at[2]) * grid.shape[1] + std::llround(at[1])) * grid.shape[0] + std::llround(at[0]);
    }
    return grid;
  }
  refuse(file.path, std::isinf(least_error)
                        ? "is a SEG that does not say how thick its slices are. Export it again."
                        : fmt::format("is a SEG whose frames lie up to {:.2f} of a voxel off any even grid. Export it "
                                      "again on its scan's slices.",
                                      least_error));
}

using FrameVisitor = std::function<void(int, const std::vector<uint16_t>&)>;

void for_each_bit_frame(DcmElement& pixels, const PixelFile& file, const FrameVisitor& visit) {
  if (pixels.getLengthField() == DCM_UndefinedLength)
    refuse(file.path, "is a compressed SEG of one bit a pixel, which cannot be decoded. Export it uncompressed.");
  const int64_t stored = pixels.getLengthField();
  const int64_t packed = (file.pixels() * file.frames + 7) / 8;
  const int64_t whole_bytes = (file.pixels() + 7) / 8;
  if (stored < packed) refuse_truncated(file.path, fmt::format("it has {} of its {} bytes of pixels", stored, packed));
  // Frames follow each other bit by bit, though some writers start each on a new byte.
  const bool aligned = stored > packed + packed % 2 && stored >= whole_bytes * file.frames;
  DcmFileCache cache;
  std::vector<uint16_t> values(file.pixels());
  std::vector<uint8_t> bytes;
  for (int frame = 0; frame < file.frames; ++frame) {
    const int64_t start = frame * (aligned ? 8 * whole_bytes : file.pixels());
    bytes.resize((start % 8 + file.pixels() + 7) / 8);
    if (pixels.getPartialValue(bytes.data(), start / 8, bytes.size(), &cache, EBO_LittleEndian).bad())
      refuse_damaged(file.path, "its pixels cannot be read");
    for (size_t pixel = 0, bit = start % 8; pixel < values.size(); ++pixel, ++bit)
      values[pixel] = (bytes[bit / 8] >> (bit % 8)) & 1;
    visit(frame, values);
  }
}

void for_each_word_frame(const PixelFile& file, const FrameVisitor& visit) {
  if (file.type.bytes > 2) refuse_damaged(file.path, "it is a SEG of more than 16 bits a pixel");
  std::vector<uint16_t> values(file.pixels());
  for_each_frame(file, [&](int frame, std::string_view words) {
    for (size_t pixel = 0; pixel < values.size(); ++pixel)
      values[pixel] = file.type.bytes == 1 ? load<uint8_t>(&words[pixel]) : load<uint16_t>(&words[2 * pixel]);
    visit(frame, values);
  });
}

}  // namespace

std::string name_of_segment(const Attributes& item, const DcmTagKey& tag, int number) {
  const std::string name = item.readable(tag).value_or("");
  return name.empty() ? fmt::format("segment {}", number) : name;
}

void read_segmentation(const Attributes& top, DcmDataset& dataset, const DicomFile& source, const Grid& scan,
                       Annotation& annotation) {
  DcmElement* pixels = pixel_element(dataset);
  if (pixels == nullptr) refuse_truncated(source.path, "it ends before its pixels");
  const PixelFile sizes = read_frame_sizes(top, source);
  if (sizes.pixels() * sizes.frames > max_segmentation_pixels) {
    refuse(source.path, fmt::format("is over the limit of {} pixels in a SEG's frames. Save it with fewer segments.",
                                    max_segmentation_pixels));
  }
  std::map<int, size_t> place_of;
  for (DcmItem* item : top.items(DCM_SegmentSequence)) {
    const Attributes own(item, top);
    const int number = own.integer(DCM_SegmentNumber, 0);
    if (!place_of.emplace(number, annotation.segments.size()).second)
      refuse_damaged(source.path, fmt::format("it has two segments with the number {}", number));
    annotation.add_segment(number, name_of_segment(own, DCM_SegmentLabel, number));
  }
  std::vector<SegmentFrame> frames = read_frames(top, sizes, place_of.size() == 1 ? place_of.begin()->first : -1);
  annotation.grid = place_frames(frames, sizes, scan);

  const std::string type = top.text(DCM_SegmentationType);
  const bool bits = top.integer(DCM_BitsAllocated, 0) == 1;
  const bool label_map = type == "LABELMAP" || (type.empty() && frames.front().segment < 0);
  const int background = label_map ? top.integer(DCM_PixelPaddingValue, 0) : 0;
  const int full = type == "FRACTIONAL" && !bits ? std::max(top.integer(DCM_MaximumFractionalValue, 255), 1) : 1;
  const auto segment_numbered = [&](int number) -> Segment& {
    const auto found = place_of.find(number);
    if (found == place_of.end())
      refuse_damaged(source.path, fmt::format("it does not describe its segment {}", number));
    return annotation.segments[found->second];
  };
  bool any_share = false;
  const FrameVisitor add_frame = [&](int index, const std::vector<uint16_t>& values) {
    const SegmentFrame& frame = frames[index];
    Segment* segment = nullptr;
    for (int64_t pixel = 0; pixel < sizes.pixels(); ++pixel) {
      const int value = values[pixel];
      if (value == 0 || value == background) continue;
      any_share = true;
      if (2 * value < full) continue;
      const int number = label_map ? value : frame.segment;
      if (segment == nullptr || segment->number != number) segment = &segment_numbered(number);
      annotation.add_voxel(
          *segment, frame.first_voxel + pixel / sizes.columns * annotation.grid.shape[0] + pixel % sizes.columns);
    }
  };
  if (bits) {
    for_each_bit_frame(*pixels, sizes, add_frame);
  } else {
    for_each_word_frame(*read_layout(top, dataset, *pixels, source), add_frame);
  }
  if (any_share && annotation.runs == 0) {
    annotation.warnings.push_back(fmt::format("{} is empty, since no fraction in it reaches half of its maximum, {}.",
                                              source.path.string(), full));
  }
}

}  // namespace mri::scans::dicom
