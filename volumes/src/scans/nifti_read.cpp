#include <fmt/format.h>

#include <cmath>
#include <span>
#include <sstream>

#include "mri/base/error.h"
#include "volumes/src/scans/array_file.h"
#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/nifti_layout.h"
#include "volumes/src/scans/units.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {
namespace {

namespace fs = std::filesystem;

// A NIfTI-1, NIfTI-2 or Analyze header in either byte order.
struct Header {
  explicit Header(const fs::path& path) : file(path), bytes(ByteStream(path, starts_as_gzip(path)).read_up_to(540)) {
    if (bytes.size() < 4) refuse_truncated(file, "it ends within its header");
    big_endian = bytes[0] == 0;
    const int64_t size = integer(0, 4);
    if (size != nifti1.size && size != nifti2.size) refuse_damaged(file, "it does not start with a NIfTI header");
    if (std::ssize(bytes) < size) refuse_truncated(file, "it ends within its header");
    at = size == nifti1.size ? nifti1 : nifti2;
  }

  [[nodiscard]] int64_t integer(int offset, int size) const {
    if (size == 2) return load<int16_t>(&bytes[offset], big_endian);
    return size == 4 ? load<int32_t>(&bytes[offset], big_endian) : load<int64_t>(&bytes[offset], big_endian);
  }
  [[nodiscard]] double real(int offset, int index = 0) const {
    const char* field = &bytes[offset + index * at.real_bytes];
    return at.real_bytes == 4 ? load<float>(field, big_endian) : load<double>(field, big_endian);
  }
  [[nodiscard]] int64_t dim(int index) const { return integer(at.dim + index * at.dim_bytes, at.dim_bytes); }
  [[nodiscard]] bool is_analyze() const {
    const std::string magic = bytes.substr(at.magic, 2);
    return magic != "n+" && magic != "ni";
  }
  /// `which` is 0 for the qform and 1 for the sform.
  [[nodiscard]] int32_t form_code(int which) const {
    return static_cast<int32_t>(integer(at.qform_code + which * at.code_bytes, at.code_bytes));
  }
  [[nodiscard]] bool has_form(int which) const {
    return !is_analyze() && form_code(which) >= 1 && form_code(which) <= 5;
  }
  [[nodiscard]] int32_t length_code() const {
    const int64_t units = at.size == nifti1.size ? load<uint8_t>(&bytes[at.xyzt_units]) : integer(at.xyzt_units, 4);
    return static_cast<int32_t>(units & 7);
  }

  fs::path file;
  std::string bytes;
  bool big_endian = false;
  NiftiLayout at{};
};

// As nibabel does, takes a size of 0 as 1 and drops a sign.
Vector3 voxel_size(const Header& header) {
  Vector3 size{};
  for (int axis = 0; axis < 3; ++axis) {
    const double stored = std::abs(header.real(header.at.pixdim, axis + 1));
    size[axis] = stored > 0 ? stored : 1;
  }
  return size;
}

Affine sform(const Header& header) {
  Affine affine{};
  for (int i = 0; i < 12; ++i) affine[i / 4][i % 4] = header.real(header.at.srow, i);
  return affine;
}

Affine qform(const Header& header) {
  const auto field = [&](int index) { return header.real(header.at.quatern, index); };
  const Vector3 axis{field(0), field(1), field(2)};
  const double rest = 1 - dot(axis, axis);
  if (!(rest > -1e-3)) return {};
  // Near a half turn, the square root would blow rounding up into a visible rotation.
  const double w = rest < (header.at.real_bytes == 4 ? 3.6e-7 : 1e-15) ? 0 : std::sqrt(rest);
  const Vector3 q = w == 0 ? unit(axis) : axis;
  const auto turned = [&](const Vector3& v) { return v + cross(q, cross(q, v) + v * w) * 2; };
  const Vector3 size = voxel_size(header);
  const double handedness = header.real(header.at.pixdim) < 0 ? -1 : 1;
  return affine_from({turned({size[0], 0, 0}), turned({0, size[1], 0}), turned({0, 0, size[2] * handedness}),
                      Vector3{field(3), field(4), field(5)}});
}

// The furthest that the two put a corner of the stack apart.
double disagreement(const Affine& a, const Affine& b, const std::array<int64_t, 3>& shape) {
  double furthest = 0;
  for (int corner = 0; corner < 8; ++corner) {
    Vector3 apart = column(a, 3) - column(b, 3);
    for (int axis = 0; axis < 3; ++axis) {
      if ((corner >> axis) & 1) apart = apart + (column(a, axis) - column(b, axis)) * static_cast<double>(shape[axis]);
    }
    furthest = std::max(furthest, length(apart));
  }
  return furthest;
}

std::string length_unit(const Header& header) {
  if (header.is_analyze()) {
    constexpr int vox_units = 56;
    // Few writers fill it in, and others keep their own data there.
    const std::string stated(header.bytes.substr(vox_units, 4).c_str());  // NOLINT(readability-redundant-string-cstr)
    return stated == "um" || stated == "cm" ? stated : "";
  }
  return header.length_code() == 1 ? "m" : header.length_code() == 3 ? "um" : "";
}

NiftiForms stored_forms(const Header& header) {
  NiftiForms forms{header.form_code(0), header.form_code(1), header.length_code()};
  const auto read = [&](int offset, std::span<float> fields) {
    for (int index = 0; index < std::ssize(fields); ++index)
      fields[index] = static_cast<float>(header.real(offset, index));
  };
  read(header.at.pixdim, forms.pixdim);
  read(header.at.quatern, forms.quatern);
  read(header.at.srow, forms.srow);
  return forms;
}

void place(const Header& header, StackInfo& stack) {
  Grid& grid = stack.grid;
  const auto warn = [&](const std::string& text) { stack.warnings.push_back(header.file.string() + " " + text); };
  const bool has_qform = header.has_form(0);
  bool has_sform = header.has_form(1);
  // Some writers mark the sform as set and never fill it in.
  if (has_sform && !is_usable(sform(header)) && (has_qform || sform(header) == Affine{})) {
    has_sform = false;
    warn(fmt::format("has an sform that does not place the voxels in space{}.",
                     has_qform ? ", so its qform is used" : ""));
  }
  grid.has_orientation = has_qform || has_sform;
  grid.has_spacing = has_sform || (header.real(header.at.pixdim, 1) != 0 && header.real(header.at.pixdim, 2) != 0);
  grid.affine = has_sform ? sform(header) : has_qform ? qform(header) : diagonal_affine(voxel_size(header));
  if (!is_usable(grid.affine)) {
    refuse_damaged(header.file, fmt::format("its {} does not place the voxels in space", has_sform   ? "sform"
                                                                                         : has_qform ? "qform"
                                                                                                     : "voxel size"));
  }
  if (!grid.has_orientation) warn("has neither an sform nor a qform, so its orientation is unknown.");
  if (has_qform && has_sform) {
    const double apart = disagreement(grid.affine, qform(header), grid.shape);
    if (apart > 0.5 * std::ranges::min(grid.spacing())) {
      warn(fmt::format("has an sform and a qform that disagree by up to {:.1f} mm. The sform is used.", apart));
    }
  }
  const std::string unit_name = length_unit(header);
  convert_lengths(stack, {unit_name, unit_name, unit_name});
  if (!header.is_analyze()) grid.forms = {stored_forms(header), grid.affine};
}

ScalarType scalar_type(const Header& header) {
  const int64_t code = header.integer(header.at.datatype, 2);
  const auto* found = std::ranges::find(nifti_types, code, &NiftiType::code);
  if (found == nifti_types.end()) {
    refuse(header.file, fmt::format("has the datatype {}, which is not one real number a voxel. Save colour or "
                                    "complex data as their magnitude.",
                                    code));
  }
  return {found->type.kind, found->type.bytes, header.big_endian && found->type.bytes > 1};
}

Rescale rescale(const Header& header) {
  const Rescale stored{header.real(header.at.scl_slope), header.real(header.at.scl_slope, 1)};
  if (stored.slope == 0 || !std::isfinite(stored.slope)) return {};
  if (!std::isfinite(stored.intercept)) refuse_damaged(header.file, "its scl_inter is not finite");
  return stored;
}

int64_t data_offset(const Header& header, const ArrayFile& array, StackInfo& stack) {
  const int field = header.at.vox_offset;
  const double offset = header.at.real_bytes == 4 ? header.real(field) : static_cast<double>(header.integer(field, 8));
  const int least = array.file == header.file ? header.at.size + 4 : 0;
  if (!(offset >= 0 && offset < 1e12)) refuse_damaged(header.file, fmt::format("its vox_offset is {}", offset));
  if (offset >= least) return static_cast<int64_t>(offset);
  // Its writer forgot the four bytes that follow a header, in the file or only in this field. The length tells which.
  const int64_t data_bytes = array.volumes * stack.grid.voxel_count() * array.type.bytes;
  const auto starts_at = [&](int start) {
    return ByteStream(array.file, array.compressed).ends_at(start + data_bytes);
  };
  const int start = starts_at(header.at.size) ? header.at.size : least;
  if (offset == start || (offset == 0 && start == least)) return start;
  if (start == least && !starts_at(least))
    refuse_damaged(header.file, fmt::format("its vox_offset is {}, and its length fits no other", offset));
  stack.warnings.push_back(fmt::format("{} has a vox_offset of {}, but by its length the voxels start at {}.",
                                       header.file.string(), offset, start));
  return start;
}

void add_b_values(const fs::path& file, std::vector<StackInfo>& stacks) {
  const fs::path sidecar = bval_file_of(file);
  std::istringstream words;
  try {
    words.str(ByteStream(sidecar).read_up_to(1 << 20));
  } catch (const Error&) {
    // Most scans have none.
    return;
  }
  std::vector<double> values;
  for (double value = 0; words >> value && value >= 0;) values.push_back(value);
  for (size_t index = 0; index < stacks.size(); ++index) {
    if (values.size() == stacks.size()) {
      stacks[index].b_value = values[index];
    } else {
      stacks[index].warnings.push_back(fmt::format("{} has {} b-values for {} volumes, so they are not used.",
                                                   sidecar.string(), values.size(), stacks.size()));
    }
  }
}

std::string extension_before_gz(const fs::path& file) {
  return (lower_case(file.extension()) == ".gz" ? file.stem() : file).extension();
}

}  // namespace

fs::path other_of_pair(const fs::path& file) {
  const std::string own = extension_before_gz(file);
  const bool upper = own != lower_case(own);
  const char* other = lower_case(own) == ".hdr" ? (upper ? ".IMG" : ".img") : (upper ? ".HDR" : ".hdr");
  const std::string plain = file.string().substr(0, file.string().rfind(own)) + other;
  std::error_code ignored;
  return !fs::exists(plain, ignored) && fs::exists(plain + ".gz", ignored) ? plain + ".gz" : plain;
}

fs::path bval_file_of(const fs::path& file) {
  return file.string().substr(0, file.string().rfind(extension_before_gz(file))) + ".bval";
}

std::vector<StackInfo> list_nifti(const fs::path& file) {
  const Header header(file);
  const bool paired = lower_case(extension_before_gz(file)) == ".hdr";
  if (header.is_analyze() && !paired) refuse_damaged(file, "its header lacks NIfTI's signature");
  const int64_t rank = header.dim(0);
  if (rank < 2 || rank > 7) refuse_damaged(file, fmt::format("its header claims {} axes", rank));

  StackInfo stack;
  stack.files = {file};
  stack.grid.shape = {header.dim(1), header.dim(2), rank > 2 ? header.dim(3) : 1};
  ArrayFile array;
  for (int axis = 4; axis <= rank; ++axis) {
    if (header.dim(axis) == 0) continue;  // as some writers mark an axis that they do not use
    check_shape(file, stack.grid.shape, header.dim(axis));
    array.volumes *= header.dim(axis);
    check_shape(file, stack.grid.shape, array.volumes);
  }
  check_shape(file, stack.grid.shape, array.volumes);
  place(header, stack);

  array.file = paired ? other_of_pair(file) : file;
  if (paired) stack.files.push_back(array.file);
  // An .img has no header, so its first voxel could pass for gzip's signature.
  array.compressed = paired ? lower_case(array.file.extension()) == ".gz" : starts_as_gzip(file);
  array.type = scalar_type(header);
  array.offset = data_offset(header, array, stack);
  array.rescale = rescale(header);
  std::vector<StackInfo> stacks = list_volumes(array, stack);
  add_b_values(file, stacks);
  return stacks;
}

}  // namespace mri::scans
