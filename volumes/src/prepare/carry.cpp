#include "volumes/src/prepare/carry.h"

#include <algorithm>
#include <map>

namespace mri {
namespace {

// Calls `visit` with each labelled voxel's value and its place on the new grid.
template <class Visit>
void for_each_labelled(const Volume& labels, const Eigen::Matrix4d& to_new, Visit visit) {
  const auto& values = std::get<std::vector<int16_t>>(labels.voxels);
  const Shape strides = labels.strides();
  for (int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
    if (values[voxel] <= 0) continue;
    Eigen::Vector4d index(0, 0, 0, 1);
    for (int axis = 0; axis < 3; ++axis)
      index[axis] = static_cast<double>(voxel / strides.at(axis) % labels.grid.shape.at(axis));
    visit(values[voxel], Eigen::Vector3d((to_new * index).head<3>()));
  }
}

// A class on one slice, or on all.
struct Share {
  int64_t given = 0;
  int64_t kept = 0;
  bool thin = false;
};

struct ClassShares {
  int64_t given = 0;
  std::map<int64_t, Share> by_slice;
};

// Returns whether enough of the class is thin to be worth saving. The tips of any round shape may go.
bool mark_thin_shares(ClassShares& shares, double given_per_kept) {
  int64_t in_thin_shares = 0;
  for (auto& [slice, share] : shares.by_slice) {
    share.thin = 2 * static_cast<double>(share.kept) * given_per_kept < static_cast<double>(share.given);
    in_thin_shares += share.thin ? share.given : 0;
  }
  if (4 * in_thin_shares > shares.given) return true;
  for (auto& [slice, share] : shares.by_slice) share.thin = false;
  return false;
}

}  // namespace

CarriedLabels carry_labels(const Volume& labels, const Shape& shape, const Eigen::Matrix4d& to_labels,
                           bool slice_by_slice) {
  CarriedLabels carried{sample_nearest(shape, to_labels, std::get<std::vector<int16_t>>(labels.voxels).data(),
                                       labels.grid.shape, labels.strides())};
  std::vector<int16_t>& values = carried.values;
  const Eigen::Matrix4d to_new = to_labels.inverse();
  const Eigen::Matrix3d to_lengths = (matrix_of(labels.grid.affine) * to_labels).topLeftCorner<3, 3>();
  const Eigen::Vector3d last = Eigen::Matrix<int64_t, 3, 1>(shape.data()).cast<double>().array() - 1;
  const auto voxel_at = [&](const Eigen::Vector3d& place) -> int64_t {
    const Eigen::Vector3d index = (place.array() + 0.5).floor();
    if (index.minCoeff() < 0 || (index - last).maxCoeff() > 0) return -1;
    return (std::llround(index[2]) * shape[1] + std::llround(index[1])) * shape[0] + std::llround(index[0]);
  };
  const auto slice_of = [&](int64_t voxel) { return slice_by_slice ? voxel / (shape[0] * shape[1]) : 0; };

  std::map<int, ClassShares> classes;
  for_each_labelled(labels, to_new, [&](int value, const Eigen::Vector3d& place) {
    ++carried.labelled;
    if (const int64_t voxel = voxel_at(place); voxel >= 0) {
      ClassShares& own = classes[value];
      ++own.given;
      ++own.by_slice[slice_of(voxel)].given;
      return;
    }
    ++carried.outside;
    carried.furthest = std::max(carried.furthest, (to_lengths * (place - place.cwiseMax(0).cwiseMin(last))).norm());
  });
  for (int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
    if (values[voxel] > 0) ++classes[values[voxel]].by_slice[slice_of(voxel)].kept;
  }
  for (auto& [value, own] : classes) {
    if (mark_thin_shares(own, std::abs(to_labels.determinant()))) carried.thickened.push_back(value);
  }
  if (carried.thickened.empty()) return carried;

  for_each_labelled(labels, to_new, [&](int16_t value, const Eigen::Vector3d& place) {
    const int64_t voxel = voxel_at(place);
    if (voxel < 0 || !classes[value].by_slice[slice_of(voxel)].thin) return;
    if (values[voxel] <= 0 || classes[values[voxel]].given > classes[value].given) values[voxel] = value;
  });
  std::vector<bool> present(INT16_MAX + 1);
  for (const int16_t value : values) present[std::max<int>(0, value)] = true;
  for (const auto& [value, own] : classes) {
    if (!present[value]) carried.lost.push_back(value);
  }
  std::erase_if(carried.thickened, [&](int value) { return !present[value]; });
  return carried;
}

}  // namespace mri
