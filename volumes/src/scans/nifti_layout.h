#pragma once

#include <array>

#include "volumes/src/scans/scalars.h"

namespace mri::scans {

/// The byte offsets of the header fields that we use.
struct NiftiLayout {
  int size, magic, dim, datatype, pixdim, vox_offset, scl_slope, xyzt_units, qform_code, quatern, srow;
  int dim_bytes, code_bytes, real_bytes;
};

// clang-format off
inline constexpr NiftiLayout nifti1{
    .size = 348, .magic = 344, .dim = 40, .datatype = 70, .pixdim = 76, .vox_offset = 108, .scl_slope = 112,
    .xyzt_units = 123, .qform_code = 252, .quatern = 256, .srow = 280,
    .dim_bytes = 2, .code_bytes = 2, .real_bytes = 4};
inline constexpr NiftiLayout nifti2{
    .size = 540, .magic = 4, .dim = 16, .datatype = 12, .pixdim = 104, .vox_offset = 168, .scl_slope = 176,
    .xyzt_units = 500, .qform_code = 344, .quatern = 352, .srow = 400,
    .dim_bytes = 8, .code_bytes = 4, .real_bytes = 8};

struct NiftiType {
  int code;
  ScalarType type;
};

inline constexpr std::array<NiftiType, 10> nifti_types{{
    {2, {'u', 1}}, {512, {'u', 2}}, {768, {'u', 4}}, {1280, {'u', 8}},
    {256, {'i', 1}}, {4, {'i', 2}}, {8, {'i', 4}}, {1024, {'i', 8}},
    {16, {'f', 4}}, {64, {'f', 8}}}};
// clang-format on

}  // namespace mri::scans
