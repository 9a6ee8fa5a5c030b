#include "base/internal/files.h"
#include "mri/volumes/write.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/gzip.h"
#include "volumes/src/scans/nifti_layout.h"
#include "volumes/src/scans/vector3.h"

namespace mri {
namespace scans {
namespace {

template <class T, class Value>
void store(std::string& header, int offset, std::initializer_list<Value> values) {
  for (const Value value : values) {
    const auto field = static_cast<T>(value);
    std::memcpy(&header[offset], &field, sizeof(T));
    offset += sizeof(T);
  }
}

// The vector part of the quaternion that turns the world's axes into these, by Shepperd's method.
Vector3 quaternion(const Vector3& x, const Vector3& y, const Vector3& z) {
  const std::array<std::array<double, 4>, 4> products{{
      {1 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]},
      {y[2] - z[1], 1 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]},
      {z[0] - x[2], x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1]},
      {x[1] - y[0], z[0] + x[2], y[2] + z[1], 1 - x[0] - y[1] + z[2]},
  }};
  int best = 0;
  for (int i = 1; i < 4; ++i) best = products[i][i] > products[best][best] ? i : best;
  const Vector3 part{products[best][1], products[best][2], products[best][3]};
  const double w = products[best][0];
  return part * (std::copysign(1, w) / std::sqrt(w * w + dot(part, part)));
}

void store_forms(std::string& header, const NiftiForms& forms) {
  store<int16_t>(header, nifti1.qform_code, {forms.qform_code, forms.sform_code});
  store<uint8_t>(header, nifti1.xyzt_units, {forms.length_unit});
  std::memcpy(&header[nifti1.pixdim], forms.pixdim.data(), sizeof forms.pixdim);
  std::memcpy(&header[nifti1.quatern], forms.quatern.data(), sizeof forms.quatern);
  std::memcpy(&header[nifti1.srow], forms.srow.data(), sizeof forms.srow);
}

void store_geometry(std::string& header, const Grid& grid) {
  const Vector3 x = unit(column(grid.affine, 0));
  const Vector3 y = unit(column(grid.affine, 1));
  const Vector3 z = unit(column(grid.affine, 2));
  const double handedness = std::copysign(1, dot(cross(x, y), z));
  const Vector3 spacing = grid.spacing();
  store<float>(header, nifti1.pixdim, {handedness, spacing[0], spacing[1], spacing[2]});
  constexpr int millimetres = 2;
  store<uint8_t>(header, nifti1.xyzt_units, {grid.has_spacing ? millimetres : 0});
  if (!grid.has_orientation) return;

  // A quaternion cannot hold a shear.
  const bool square = std::max({std::abs(dot(x, y)), std::abs(dot(y, z)), std::abs(dot(x, z))}) < 1e-4;
  store<int16_t>(header, nifti1.qform_code, {square ? 1 : 0, 1});
  const Vector3 q = quaternion(x, y, z * handedness);
  const Vector3 origin = column(grid.affine, 3);
  store<float>(header, nifti1.quatern, {q[0], q[1], q[2], origin[0], origin[1], origin[2]});
  for (int i = 0; i < 12; ++i) store<float>(header, nifti1.srow + 4 * i, {grid.affine[i / 4][i % 4]});
}

}  // namespace
}  // namespace scans

void write_nifti(const std::filesystem::path& file, const Volume& volume) {
  using namespace scans;
  check_writable(file, volume);
  // The header has room for one rescale.
  const Rescale rescale = volume.rescales.size() == 1 ? volume.rescales.front() : Rescale{};
  const bool apply = volume.rescales.size() > 1 || rescale.slope == 0;
  const Voxels voxels = with_first_axis_fastest(volume, apply ? volume.values() : volume.voxels);
  const ScalarType type = type_of(voxels);

  std::string header(nifti1.size + 4, '\0');
  store<int32_t>(header, 0, {nifti1.size});
  const auto [columns, rows, slices] = volume.grid.shape;
  store<int16_t, int64_t>(header, nifti1.dim, {3, columns, rows, slices, 1, 1, 1, 1});
  store<int16_t>(header, nifti1.datatype,
                 {std::ranges::find(nifti_types, type, &NiftiType::type)->code, 8 * type.bytes});
  store<float>(header, nifti1.vox_offset, {header.size()});
  store<float>(header, nifti1.scl_slope, {apply ? 1 : rescale.slope, apply ? 0 : rescale.intercept});
  if (const Grid& grid = volume.grid; grid.forms && grid.forms->second == grid.affine) {
    store_forms(header, grid.forms->first);
  } else {
    store_geometry(header, grid);
  }
  header.replace(nifti1.magic, 3, "n+1");

  if (lower_case(file.extension()) == ".gz") {
    write_file(file, {gzip(header, bytes_of(voxels))});
  } else {
    write_file(file, {header, bytes_of(voxels)});
  }
}

}  // namespace mri
