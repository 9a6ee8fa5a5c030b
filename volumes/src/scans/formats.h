#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "mri/volumes/read.h"

// What the readers of the formats have in common.

namespace mri {

enum class Packing { none, zip, gzip };

struct DicomFile {
  std::filesystem::path path;
  Packing packing = Packing::none;
};

/// Where one slice of a stack is stored, and where it lies in LPS.
struct DicomFrame {
  DicomFile file;
  int frame;     ///< from 0
  bool is_tile;  ///< of a mosaic, whose file has one frame
  std::optional<std::array<double, 3>> position;
};

/// Where a listed stack's voxels are.
class StackSource {
 public:
  virtual ~StackSource() = default;
  /// Fills the voxels and rescales of `volume`, whose grid is set.
  virtual void read(Volume& volume) const = 0;
  /// The first, if it is DICOM.
  [[nodiscard]] virtual std::optional<DicomFile> dicom_file() const { return std::nullopt; }
  /// By slice. Empty unless it is DICOM.
  [[nodiscard]] virtual std::vector<DicomFrame> dicom_frames() const { return {}; }
};

namespace scans {

inline constexpr int64_t max_side = 16384;
inline constexpr int64_t max_stack_voxels = int64_t{1} << 30;
inline constexpr int64_t max_volumes = 32768;

/// Throws an Error that reads "<file> <fault>".
[[noreturn]] void refuse(const std::filesystem::path& file, const std::string& fault);
[[noreturn]] void refuse_truncated(const std::filesystem::path& file, const std::string& evidence);
[[noreturn]] void refuse_damaged(const std::filesystem::path& file, const std::string& evidence);

/// Refuses a shape that is empty or over the limits, before anything is allocated for it.
void check_shape(const std::filesystem::path& file, const std::array<int64_t, 3>& shape, int64_t volumes = 1);

std::string lower_case(std::string text);

/// Scanners state what each direction really got, such as 995 and 1005 for 1000.
inline bool is_same_b_value(double a, double b) { return std::abs(a - b) <= std::max(0.5, 0.02 * std::max(a, b)); }

/// Each gives a stack for every volume in the file, with its grid, files, warnings and source, or throws an Error.
std::vector<StackInfo> list_with_itk(const std::filesystem::path& file);
std::vector<StackInfo> list_nifti(const std::filesystem::path& file);
std::vector<StackInfo> list_mgh(const std::filesystem::path& file);
/// Nothing for a number or a list in a .npz, which is often stored beside a stack.
std::vector<StackInfo> list_npy(const std::filesystem::path& file);

/// The .img of a .hdr or the reverse, compressed or not. It need not exist.
std::filesystem::path other_of_pair(const std::filesystem::path& file);

/// The file of b-values that dcm2niix and FSL keep beside a NIfTI file. It need not exist.
std::filesystem::path bval_file_of(const std::filesystem::path& file);

/// Adds the stacks that these DICOM files form to `listing`.
void list_dicom(const std::vector<DicomFile>& files, int threads, Log* progress, Listing& listing);

}  // namespace scans
}  // namespace mri
