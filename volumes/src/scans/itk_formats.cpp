// NRRD, MetaImage and pictures, through ITK. The checks around it cover what it would misread or say on stderr.

#include <fmt/format.h>
#include <itkJPEGImageIO.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkPNGImageIO.h>
#include <itkTIFFImageIO.h>

#include <iostream>
#include <mutex>
#include <sstream>

#include "base/internal/files.h"
#include "base/internal/memory_file.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/nrrd_axes.h"
#include "volumes/src/scans/pictures.h"
#include "volumes/src/scans/scalars.h"
#include "volumes/src/scans/text_header.h"
#include "volumes/src/scans/units.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {
namespace {

// Takes turns at ITK, whose parsers keep global state, and drops what this thread writes to std::cerr meanwhile.
class ItkTurn {
 public:
  ItkTurn() : lock_(mutex) {
    filter.original = std::cerr.rdbuf();
    std::cerr.rdbuf(&filter);
    muted = true;
  }
  ~ItkTurn() {
    muted = false;
    std::cerr.rdbuf(filter.original);
  }

 private:
  struct Filter : std::streambuf {
    int overflow(int letter) override { return muted ? 0 : original->sputc(static_cast<char>(letter)); }
    std::streamsize xsputn(const char* text, std::streamsize count) override {
      return muted ? count : original->sputn(text, count);
    }
    std::streambuf* original;
  };

  static inline std::mutex mutex;
  static inline Filter filter;
  static inline thread_local bool muted = false;
  std::scoped_lock<std::mutex> lock_;
};

[[noreturn]] void refuse_as_itk_does(const TextHeader& header, const itk::ExceptionObject& failure) {
  std::string reason = failure.GetDescription();
  reason.erase(reason.find_last_not_of("\n .") + 1);
  // NrrdIO ends with the cause, while MetaIO quotes an errno that has nothing to do with it.
  refuse_damaged(header.file, header.is_nrrd ? reason.substr(reason.rfind('\n') + 1) : "it is not valid MetaImage");
}

// ITK sizes its arrays by these fields before it checks them.
void check_claimed_shape(const TextHeader& header) {
  const auto found = header.fields.find(header.is_nrrd ? "sizes" : "dimsize");
  std::istringstream words(found == header.fields.end() ? "" : found->second);
  std::vector<int64_t> sizes;
  for (int64_t size = 0; words >> size;) sizes.push_back(size);
  const auto rank = static_cast<double>(sizes.size());
  if (!words.eof() || rank < 2 || rank > 4 || header.number(header.is_nrrd ? "dimension" : "ndims", 0) != rank) {
    refuse(header.file, "does not give the sizes of 2, 3 or 4 axes. Copy or export it again.");
  }
  sizes.resize(4, 1);
  check_shape(header.file, {sizes[0], sizes[1], sizes[2]}, sizes[3]);
}

// ITK may be given a header in `stand_in`, which must then outlive it.
itk::ImageIOBase::Pointer open(const TextHeader& header, std::optional<MemoryFile>& stand_in) {
  itk::ImageIOBase::Pointer io;
  if (header.is_nrrd) {
    io = itk::NrrdImageIO::New();
  } else {
    io = itk::MetaImageIO::New();
  }
  if (const std::string text = nrrd_header_for_itk(header); !text.empty()) stand_in.emplace().append(text);
  io->SetFileName(stand_in ? stand_in->path() : header.file.string());
  const ItkTurn turn;
  try {
    io->ReadImageInformation();
  } catch (const itk::ExceptionObject& failure) {
    refuse_as_itk_does(header, failure);
  }
  return io;
}

struct Layout {
  ScalarType type;
  std::array<int64_t, 3> shape{};
  int64_t components = 1;  ///< the fastest axis
  int64_t times = 1;       ///< the slowest

  [[nodiscard]] int64_t count() const { return shape[0] * shape[1] * shape[2] * components * times; }
  bool operator==(const Layout&) const = default;
};

ScalarType scalar_type_of(const itk::ImageIOBase& io) {
  const std::string name = itk::ImageIOBase::GetComponentTypeAsString(io.GetComponentType());
  return {name == "float" || name == "double" ? 'f'
          : name.starts_with("unsigned")      ? 'u'
                                              : 'i',
          static_cast<int>(io.GetComponentSize())};
}

itk::ImageIOBase::Pointer reader_of_picture(const std::filesystem::path& file) {
  const std::string start = ByteStream(file).read_up_to(2);
  if (start == "\x89P") return itk::PNGImageIO::New();
  if (start == "II" || start == "MM") return itk::TIFFImageIO::New();
  if (start != "\xff\xd8") refuse_damaged(file, "it does not begin as PNG, TIFF or JPEG");
  // libjpeg fills a truncated picture up with grey.
  if (const std::string all = read_file(file);
      all.rfind("\xff\xd9") == std::string::npos || all.rfind("\xff\xd9") < all.rfind("\xff\xda"))
    refuse_truncated(file, "it lacks JPEG's last marker");
  return itk::JPEGImageIO::New();
}

Layout layout_of(const TextHeader& header, const itk::ImageIOBase& io) {
  using Pixel = itk::IOPixelEnum;
  const Pixel pixel = io.GetPixelType();
  if (io.GetComponentType() == itk::IOComponentEnum::UNKNOWNCOMPONENTTYPE ||
      (pixel != Pixel::SCALAR && pixel != Pixel::VECTOR)) {
    refuse(header.file, "does not hold real numbers. Save colour or complex data as their magnitude.");
  }
  const auto size = [&](unsigned axis) {
    return axis < io.GetNumberOfDimensions() ? static_cast<int64_t>(io.GetDimensions(axis)) : 1;
  };
  const Layout layout{scalar_type_of(io), {size(0), size(1), size(2)}, io.GetNumberOfComponents(), size(3)};
  check_shape(header.file, layout.shape, layout.components * layout.times);
  if (layout.count() > max_stack_voxels) {
    refuse(header.file, fmt::format("claims {} voxels, over the limit of {}. If its header is right, split it.",
                                    layout.count(), max_stack_voxels));
  }
  return layout;
}

// MetaIO reads a short or corrupt file without an error, and NrrdIO does not reach gzip's checksum.
void check_data(const TextHeader& header, const Layout& layout, bool thoroughly) {
  const std::string encoding = header.field("encoding");
  const auto is_true = [](const std::string& word) { return word.starts_with('t') || word.starts_with('1'); };
  const bool compressed = header.is_nrrd ? encoding.starts_with("gz") : is_true(header.field("compresseddata"));
  const std::string binary = header.field("binarydata");
  if (header.is_nrrd ? !compressed && encoding != "raw" : !binary.empty() && !is_true(binary)) {
    refuse(header.file, "stores its voxels as text or with bzip2. Save it raw or with gzip.");
  }
  const auto skipped = [&](const char* key) { return std::max<int64_t>(std::llround(header.number(key, 0)), 0); };
  int64_t start = !header.is_nrrd && skipped("headersize") > 0 ? skipped("headersize") : header.data_start;
  for (int64_t lines = skipped("lineskip"); lines > 0; --lines) {
    const size_t end = ByteStream(header.data_file, false, start).read_up_to(4096).find('\n');
    if (end == std::string::npos) refuse_truncated(header.data_file, "it lacks the lines that its header skips");
    start += static_cast<int64_t>(end) + 1;
  }
  ByteStream stream(header.data_file, compressed, start);
  const int64_t size = skipped("byteskip") + layout.count() * layout.type.bytes;
  stream.check_room_for(size);
  if (thoroughly) stream.verify(size);
}

Grid grid_of(const TextHeader& header, const itk::ImageIOBase& io) {
  const auto has = [&](const char* key) { return header.fields.contains(key); };
  // ITK takes any other space, or none, for LPS.
  constexpr std::array anatomical{
      "ras", "las", "lps", "right-anterior-superior", "left-anterior-superior", "left-posterior-superior"};
  const unsigned rank = std::min(io.GetNumberOfDimensions(), 3U);
  Grid grid;
  grid.has_spacing = has("spacedirections") || has("spacings") || has("elementspacing") || has("elementsize");
  grid.has_orientation =
      rank == 3 && (header.is_nrrd ? has("spacedirections") && std::ranges::count(anatomical, header.field("space")) > 0
                                   : has("transformmatrix") || has("orientation") || has("rotation"));
  std::array<Vector3, 4> columns{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, 0, 0}}};
  for (unsigned axis = 0; axis < rank; ++axis) {
    const std::vector<double> way = io.GetDirection(axis);
    columns[axis] = grid.has_orientation ? swap_ras_lps({way[0], way[1], way[2]}) * io.GetSpacing(axis)
                                         : columns[axis] * std::abs(io.GetSpacing(axis));
  }
  if (grid.has_orientation) columns[3] = swap_ras_lps({io.GetOrigin(0), io.GetOrigin(1), io.GetOrigin(2)});
  grid.affine = affine_from(columns);
  if (!is_usable(grid.affine)) refuse_damaged(header.file, "its directions and spacing do not span space");
  return grid;
}

// ITK reads these units and applies none.
void apply_units(const TextHeader& header, StackInfo& stack) {
  const bool of_space = !header.is_nrrd || header.fields.contains("spaceunits");
  std::vector<std::string> units = header.words(!header.is_nrrd ? "distanceunits" : of_space ? "spaceunits" : "units");
  if (!of_space) {
    // An axis of channels has a unit too, but no place in the grid.
    const std::vector<std::string> kinds = header.words("kinds");
    constexpr std::array in_grid{"domain", "space", "time", "none", "???"};
    for (auto axis = std::min(std::ssize(kinds), std::ssize(units)) - 1; axis >= 0; --axis) {
      if (kinds[axis] == "time") units[axis].clear();
      if (std::ranges::count(in_grid, kinds[axis]) == 0) units.erase(units.begin() + axis);
    }
  }
  units.resize(3, of_space && units.size() == 1 ? units.front() : "");
  convert_lengths(stack, {units[0], units[1], units[2]}, of_space ? UnitsOf::space : UnitsOf::axes);
}

class ItkSource : public StackSource {
 public:
  ItkSource(std::shared_ptr<const TextHeader> header, const Layout& layout, int64_t index)
      : header_(std::move(header)), layout_(layout), index_(index) {}

  void read(Volume& volume) const override {
    const std::vector<char> all = read_all();
    const int64_t count = volume.grid.voxel_count();
    const int64_t bytes = layout_.type.bytes;
    const int64_t components = layout_.components;
    const char* from = all.data() + (index_ / components * count * components + index_ % components) * bytes;
    VoxelSink sink(volume, layout_.type);
    char* into = sink.next(count);
    const int64_t run = components == 1 ? count : 1;
    for (int64_t i = 0; i < count; i += run) std::memcpy(into + i * bytes, from + i * components * bytes, run * bytes);
    sink.commit({header_->number("elementtointensityfunctionslope", 1),
                 header_->number("elementtointensityfunctionoffset", 0)});
    sink.finish(header_->file);
  }

 private:
  [[nodiscard]] std::vector<char> read_all() const {
    std::optional<MemoryFile> stand_in;
    const itk::ImageIOBase::Pointer io = open(*header_, stand_in);
    if (layout_of(*header_, *io) != layout_) refuse(header_->file, "changed while it was being read. Try again.");
    check_data(*header_, layout_, true);
    itk::ImageIORegion whole(io->GetNumberOfDimensions());
    for (unsigned axis = 0; axis < io->GetNumberOfDimensions(); ++axis) whole.SetSize(axis, io->GetDimensions(axis));
    io->SetIORegion(whole);
    std::vector<char> all(layout_.count() * layout_.type.bytes);
    const ItkTurn turn;
    try {
      io->Read(all.data());
    } catch (const itk::ExceptionObject& failure) {
      refuse_as_itk_does(*header_, failure);
    }
    return all;
  }

  std::shared_ptr<const TextHeader> header_;
  Layout layout_;
  int64_t index_;
};

}  // namespace

PictureFile read_picture(const std::filesystem::path& file, bool with_greys) try {
  if (zip_around(file)) refuse(file, "is a picture, which cannot be read within an archive. Unpack it first.");
  const itk::ImageIOBase::Pointer io = reader_of_picture(file);
  io->SetFileName(file.string());
  const ItkTurn turn;
  io->ReadImageInformation();
  const unsigned rank = io->GetNumberOfDimensions();
  if (rank < 2 || io->GetComponentType() == itk::IOComponentEnum::UNKNOWNCOMPONENTTYPE)
    refuse_damaged(file, "it holds no picture");
  const auto size = [&](unsigned axis) { return axis < rank ? static_cast<int64_t>(io->GetDimensions(axis)) : 1; };
  PictureFile picture{{size(2), size(1), size(0)}, scalar_type_of(*io)};
  const int64_t channels = io->GetNumberOfComponents(), bytes = picture.type.bytes;
  check_shape(file, picture.shape);
  if (channels > 4) refuse(file, "has more than four channels. Save each as grey slices.");
  if (!with_greys) return picture;
  itk::ImageIORegion whole(rank);
  for (unsigned axis = 0; axis < rank; ++axis) whole.SetSize(axis, io->GetDimensions(axis));
  io->SetIORegion(whole);
  std::vector<char> all(io->GetImageSizeInBytes());
  io->Read(all.data());
  picture.greys.reserve(all.size() / channels);
  for (auto pixel = all.begin(); pixel != all.end(); pixel += channels * bytes) {
    if (channels >= 3 && !std::equal(pixel, pixel + 2 * bytes, pixel + bytes))
      refuse(file, "is in colour. Save each channel as grey slices.");
    picture.greys.insert(picture.greys.end(), pixel, pixel + bytes);
  }
  return picture;
} catch (const itk::ExceptionObject&) {
  refuse_damaged(file, "it cannot be decoded");
}

std::vector<StackInfo> list_with_itk(const std::filesystem::path& file) {
  if (zip_around(file)) refuse(file, "is NRRD or MetaImage, which cannot be read within an archive. Unpack it first.");
  const auto header = std::make_shared<const TextHeader>(file);
  check_claimed_shape(*header);
  std::optional<MemoryFile> stand_in;
  const itk::ImageIOBase::Pointer io = open(*header, stand_in);
  const Layout layout = layout_of(*header, *io);
  check_data(*header, layout, false);

  StackInfo common;
  common.files = {file};
  if (header->data_file != file) common.files.push_back(header->data_file);
  common.grid = grid_of(*header, *io);
  common.grid.shape = layout.shape;
  apply_units(*header, common);
  if (!common.grid.has_orientation) {
    common.warnings.push_back(file.string() + " gives no anatomical directions, so its orientation is unknown.");
  }
  std::vector<StackInfo> stacks(layout.components * layout.times, common);
  for (int index = 0; index < std::ssize(stacks); ++index) {
    stacks[index].volume = index + 1;
    stacks[index].source = std::make_shared<ItkSource>(header, layout, index);
  }
  return stacks;
}

}  // namespace mri::scans
