#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "base/internal/files.h"
#include "mri/volumes/write.h"
#include "volumes/src/scans/array_file.h"
#include "volumes/src/scans/byte_stream.h"

namespace mri {

namespace fs = std::filesystem;

namespace scans {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// The header is a Python dictionary. Returns all that follows a key's colon.
std::string_view after_key(const fs::path& file, std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse_damaged(file, fmt::format("its header lacks \"{}\"", key));
  return without_leading(header.substr(colon + 1), " ");
}

// From text such as '<i2'.
ScalarType parse_type(const fs::path& file, std::string_view text) {
  ScalarType type{.kind = '?'};
  if (text.size() > 4 && std::string_view("<>|=").find(text[1]) != std::string_view::npos) {
    type.kind = text[2] == 'b' ? 'u' : text[2];
    std::from_chars(text.data() + 3, text.data() + text.size(), type.bytes);
    type.big_endian = text[1] == '>' && type.bytes > 1;
  }
  if (!type.is_supported()) {
    refuse(file, "does not hold plain real numbers. Save it again from array.astype(\"float32\").");
  }
  return type;
}

std::vector<int64_t> parse_shape(const fs::path& file, std::string_view text) {
  if (!text.starts_with('(')) refuse_damaged(file, "its shape is not a tuple");
  std::vector<int64_t> shape;
  // Python 2 wrote an L after each number.
  for (text = without_leading(text.substr(1), " "); !text.starts_with(')'); text = without_leading(text, "L, ")) {
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (failure != std::errc()) refuse_damaged(file, "its shape is not a tuple of sizes");
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::array<int64_t, 3> stack_shape(const fs::path& file, const std::vector<int64_t>& stored) {
  std::vector<int64_t> shape = stored;
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  // An axis of length 1 is a channel. With more, nothing says which axis is not space.
  for (auto axis = std::ssize(shape) - 1; axis >= 0 && shape.size() > 3; --axis) {
    if (shape[axis] == 1) shape.erase(shape.begin() + axis);
  }
  if (shape.size() != 3) {
    refuse(file, fmt::format("has the shape ({}). Save each stack as an array of (slices, rows, columns).",
                             fmt::join(stored, ", ")));
  }
  return {shape[0], shape[1], shape[2]};
}

}  // namespace

std::vector<StackInfo> list_npy(const fs::path& file) {
  ByteStream stream(file);
  const std::string start = stream.read_up_to(12);
  if (start.size() < 12) refuse_truncated(file, "it ends within its header");
  if (!start.starts_with(magic)) refuse(file, "is not a NumPy array. Write it with numpy.save().");
  const int version = load<uint8_t>(&start[6]);
  if (version < 1 || version > 3) refuse_damaged(file, fmt::format("it claims version {} of the format", version));
  const int64_t header_size = version == 1 ? load<uint16_t>(&start[8]) : load<uint32_t>(&start[8]);
  if (header_size > 65535) refuse_damaged(file, "its header is over the limit of 64 kB");
  stream.skip_to(version == 1 ? 10 : 12);
  const std::string header = stream.read_up_to(header_size);
  if (std::ssize(header) < header_size) refuse_truncated(file, "it ends within its header");

  ArrayFile array;
  array.file = file;
  array.offset = stream.position();
  const std::vector<int64_t> shape = parse_shape(file, after_key(file, header, "shape"));
  if (shape.size() < 2 && lower_case(file.parent_path().extension()) == ".npz") return {};
  array.type = parse_type(file, after_key(file, header, "descr"));
  const std::string_view fortran_order = after_key(file, header, "fortran_order");
  array.last_axis_fastest = fortran_order.starts_with("False");
  if (!array.last_axis_fastest && !fortran_order.starts_with("True")) refuse_damaged(file, "its order is unknown");

  StackInfo stack;
  stack.files = {file};
  stack.grid.shape = stack_shape(file, shape);
  stack.grid.slice_axis = 0;
  return list_volumes(array, stack);
}

}  // namespace scans

void write_npy(const fs::path& file, const Volume& volume) {
  scans::check_writable(file, volume);
  const Voxels rescaled = volume.rescales.empty() ? Voxels() : volume.values();
  const Voxels& voxels = volume.rescales.empty() ? volume.voxels : rescaled;
  const scans::ScalarType type = scans::type_of(voxels);
  // Version 1.0 and a header of 118 bytes, which aligns the data to 64.
  const std::string_view version_and_size("\x01\x00\x76\x00", 4);
  const std::string fields =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}), }}", type.bytes == 1 ? '|' : '<', type.kind,
                  type.bytes, volume.last_axis_fastest ? "False" : "True", fmt::join(volume.grid.shape, ", "));
  write_file(file, {scans::magic, version_and_size, fmt::format("{:117}\n", fields), scans::bytes_of(voxels)});
}

}  // namespace mri
