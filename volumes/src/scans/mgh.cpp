// FreeSurfer's MGH and MGZ. ITK's reader takes a truncated file for a whole one, and builds without ITK need this too.

#include <fmt/format.h>

#include "volumes/src/scans/array_file.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {

std::vector<StackInfo> list_mgh(const std::filesystem::path& file) {
  constexpr int64_t header_bytes = 284;
  const bool compressed = starts_as_gzip(file);
  const std::string header = ByteStream(file, compressed).read_up_to(header_bytes);
  if (std::ssize(header) < header_bytes) refuse_truncated(file, "it ends within its header");
  const auto whole = [&](size_t place) { return load<int32_t>(&header[4 * place], true); };
  const auto triple = [&](size_t place) {
    const auto real = [&](size_t part) { return load<float>(&header[30 + 12 * place + 4 * part], true); };
    return Vector3{real(0), real(1), real(2)};
  };
  static const std::map<int, ScalarType> types = {
      {0, {'u', 1}}, {1, {'i', 4, true}}, {3, {'f', 4, true}}, {4, {'i', 2, true}}, {10, {'u', 2, true}}};
  if (whole(0) != 1 || !types.contains(whole(5))) refuse_damaged(file, "it is not MGH of version 1 with real numbers");

  StackInfo common;
  common.files = {file};
  Grid& grid = common.grid;
  grid.shape = {whole(1), whole(2), whole(3)};
  grid.has_orientation = grid.has_spacing = load<int16_t>(&header[28], true) > 0;
  if (grid.has_orientation) {
    // The header gives the place of the middle.
    std::array<Vector3, 4> columns{{{}, {}, {}, triple(4)}};
    for (size_t axis = 0; axis < 3; ++axis) {
      columns.at(axis) = triple(1 + axis) * triple(0)[axis];
      columns[3] = columns[3] - columns.at(axis) * (static_cast<double>(grid.shape.at(axis)) / 2);
    }
    grid.affine = affine_from(columns);
    if (!is_usable(grid.affine)) refuse_damaged(file, "its directions and spacing do not span space");
  } else {
    common.warnings.push_back(file.string() + " gives no anatomical directions, so its orientation is unknown.");
  }
  return list_volumes({file, compressed, header_bytes, types.at(whole(5)), {}, whole(4)}, common);
}

}  // namespace mri::scans
