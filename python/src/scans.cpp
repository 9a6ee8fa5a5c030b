#include "mri/volumes/read.h"
#include "python/src/binding.h"

namespace mri {
namespace {

// In the file's own order of axes.
nb::dict read_scan(const std::filesystem::path& path, const std::string& selector, Log& log) {
  Volume volume;
  std::vector<float> values;
  {
    const nb::gil_scoped_release released;
    volume = read_volume(path, Selector::parse(selector));
    values = volume.values();
    for (const std::string& note : volume.notes) log.note(note);
    for (const std::string& warning : volume.warnings) log.warn(warning);
  }
  const Grid& grid = volume.grid;
  std::array<size_t, 3> shape{};
  std::ranges::copy(grid.shape, shape.begin());
  nb::dict scan;
  scan["values"] = array_of(std::move(values), shape, volume.strides().data());
  scan["affine"] = grid.affine;
  scan["slice_axis"] = grid.likely_slice_axis();
  scan["has_spacing"] = grid.has_spacing;
  scan["has_orientation"] = grid.has_orientation;
  return scan;
}

}  // namespace

void bind_scans(nb::module_& module) { module.def("read", read_scan); }

}  // namespace mri
