#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"
#include "volumes/src/scans/vector3.h"

// What we keep of DICOM headers, in plain types, so that the rules for stacks need no DCMTK.

namespace mri::scans::dicom {

/// A file, and how its frames are stored.
struct PixelFile {
  std::filesystem::path path;
  Packing packing = Packing::none;
  int columns = 0;
  int rows = 0;
  int frames = 1;
  ScalarType type;  ///< as decoded
  int bits_stored = 0;
  int low_bit = 0;
  bool inverted = false;          ///< MONOCHROME1
  std::optional<int64_t> offset;  ///< of the first frame, where frames can be read straight from the file
  std::optional<std::array<double, 2>> padding;  ///< the range of stored values that are no part of the picture
  std::shared_ptr<const PixelFile> mosaic;       ///< the one stored image, where the frames are its tiles

  [[nodiscard]] int64_t pixels() const { return int64_t{columns} * rows; }
};

/// One frame of a file: all that reading needs.
struct Slice {
  std::shared_ptr<const PixelFile> file;
  int frame = 0;
  Rescale rescale;
};

/// Attributes that may tell apart the images at one position, in the order in which they are tried.
enum class Label { stack, time_point, diffusion, contrast, cardiac_phase, coil, acquisition, folder, count };

/// When an image was made, in terms that compare from the most trusted to the least.
struct Moment {
  double time_point = 0;
  double acquisition = 0;
  double date = 0;
  double time = 0;
  double trigger = 0;
  double instance = 0;
  std::vector<double> dimensions;
  int frame = 0;

  auto operator<=>(const Moment&) const = default;
};

/// A slice, and what places it in a stack. Directions and positions are LPS.
struct Image {
  Slice slice;
  std::optional<Vector3> position;
  std::optional<std::array<Vector3, 2>> orientation;  ///< along a row, and down a column
  std::optional<std::array<double, 2>> spacing;       ///< likewise
  std::optional<double> location;
  double thickness = 0;
  double stated_step = 0;
  std::string type;
  double echo_time = 0;
  double echo_number = 0;
  std::optional<double> b_value;
  double inversion_time = 0;
  double flip_angle = 0;
  std::array<uint64_t, static_cast<size_t>(Label::count)> labels{};
  Moment moment;

  [[nodiscard]] bool is_placed() const { return position && orientation; }
};

struct Series {
  std::string uid;
  std::string study;               ///< a hash
  std::string patient;             ///< a hash
  std::string frame_of_reference;  ///< a hash
  std::optional<int> number;
  std::string description;
  std::string scanner;
  std::string modality;
  BodySide side = BodySide::unknown;
  Acquisition acquisition = {};  ///< of the first frame
  bool screenshot = false;       ///< secondary capture
};

struct Header {
  Series series;
  std::vector<Image> images;  ///< none in a report, a DICOMDIR or the like
  std::string passed_over;    ///< what it is, if it is sound but no grey image
  std::string damage;         ///< why it cannot be parsed; `series` then holds what could be read
  std::string declined;       ///< why its images are not read
  std::string warning;
  bool annotation = false;  ///< a SEG or an RTSTRUCT
};

/// Reports damage in the result.
Header read_header(const DicomFile& file);

/// Fills the voxels and rescales of `volume`. The slices have one size and type.
void read_slices(const std::vector<Slice>& slices, Volume& volume);

/// Calls `visit` with each frame's number and its little-endian words.
void for_each_frame(const PixelFile& file, const std::function<void(int, std::string_view)>& visit);

/// A hash of the decoded words of all its frames.
uint64_t hash_pixels(const PixelFile& file);

}  // namespace mri::scans::dicom
