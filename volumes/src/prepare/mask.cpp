#include "volumes/src/prepare/mask.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/base/error.h"
#include "volumes/src/prepare/carry.h"

namespace mri {
namespace {

// In voxels. Headers round their geometry.
constexpr double unremarkable_offset = 0.1;

// How a mask with as many voxels along each axis as its image lies against it.
struct Pairing {
  Eigen::Matrix4d to_mask;  // from the image's indices, in whole steps
  double voxels = 0;        // the furthest that a corner is from its counterpart
  double millimetres = 0;
};

std::optional<Pairing> pair_voxels(const Grid& image, const Grid& mask, const Eigen::Matrix4d& exact) {
  Pairing pairing{Eigen::Matrix4d::Zero()};
  pairing.to_mask(3, 3) = 1;
  bool paired = true;
  for (int axis = 0; axis < 3; ++axis) {
    int own = 0;
    exact.col(axis).head<3>().cwiseAbs().maxCoeff(&own);
    paired = paired && mask.shape.at(own) == image.shape.at(axis) && pairing.to_mask.row(own).isZero();
    pairing.to_mask(own, axis) = exact(own, axis) < 0 ? -1 : 1;
    pairing.to_mask(own, 3) = exact(own, axis) < 0 ? static_cast<double>(mask.shape.at(own) - 1) : 0;
  }
  if (!paired && image.shape != mask.shape) return std::nullopt;
  if (!paired) pairing.to_mask.setIdentity();
  for (int corner = 0; corner < 8; ++corner) {
    Eigen::Vector4d index(0, 0, 0, 1);
    for (int axis = 0; axis < 3; ++axis)
      index[axis] = static_cast<double>(((corner >> axis) & 1) * (image.shape.at(axis) - 1));
    const Eigen::Vector4d apart = (exact - pairing.to_mask) * index;
    pairing.voxels = std::max(pairing.voxels, apart.cwiseAbs().maxCoeff());
    pairing.millimetres = std::max(pairing.millimetres, (matrix_of(mask.affine) * apart).norm());
  }
  return pairing;
}

// As when a mask is cropped to its box.
bool shares_voxel_centres(const Eigen::Matrix4d& exact) {
  const Eigen::Matrix4d whole = exact.array().round();
  return (exact - whole).leftCols<3>().cwiseAbs().maxCoeff() < 1e-3 &&
         (exact - whole).col(3).cwiseAbs().maxCoeff() < unremarkable_offset &&
         whole.topLeftCorner<3, 3>().cwiseAbs().colwise().sum().isOnes();
}

std::string both_grids(const Grid& image, const Grid& mask) {
  const auto told = [](const Grid& grid) {
    return fmt::format("{} voxels of {:.4g} mm from ({:.6g}, {:.6g}, {:.6g})", fmt::join(grid.shape, " x "),
                       fmt::join(grid.spacing(), " x "), grid.affine[0][3], grid.affine[1][3], grid.affine[2][3]);
  };
  return fmt::format("It has {}, and its image {}.", told(mask), told(image));
}

void warn_of_thin_classes(const CarriedLabels& carried, std::string_view voxels, std::string_view remedy,
                          std::vector<std::string>& warnings) {
  for (const int value : carried.thickened) {
    warnings.push_back(
        fmt::format("Its class {} is thinner than {}, so it takes each one that it touches.{}", value, voxels, remedy));
  }
  for (const int value : carried.lost)
    warnings.push_back(fmt::format("Its class {} is lost, since it shares {} with others.{}", value, voxels, remedy));
}

Volume on_image_grid(const Volume& labels, const Grid& image, const Eigen::Matrix4d& exact,
                     std::vector<std::string>& warnings) {
  CarriedLabels carried = carry_labels(labels, image.shape, exact, false);
  if (carried.outside > 0) {
    const std::string fault = fmt::format(
        "{:.3g}% of its labelled voxels lie outside its image, by up to {:.3g} mm.",
        100.0 * static_cast<double>(carried.outside) / static_cast<double>(carried.labelled), carried.furthest);
    if (2 * carried.outside > carried.labelled) {
      throw Error(fmt::format("{} {} Check that it belongs to this scan, and that it has kept its header.", fault,
                              both_grids(image, labels.grid)));
    }
    warnings.push_back(fault);
  }
  if (!shares_voxel_centres(exact))
    warnings.emplace_back("It lies on another grid than its image, and is resampled by where both lie in the patient.");
  warn_of_thin_classes(carried, "its image's voxels", "", warnings);
  return {image, std::move(carried.values), false, {}, {}, {}};
}

// From the image's indices to the mask's, if it has the same voxels in any order and direction of axes.
std::optional<Eigen::Matrix4d> match_voxels(const Grid& image, const Mask& mask, std::vector<std::string>& warnings) {
  const Grid& own = mask.labels.grid;
  if (image.has_orientation != own.has_orientation) {
    throw Error(
        fmt::format("{} has no orientation, so the two could be mirrored or transposed against each other. Save both "
                    "with their geometry, such as in NIfTI.",
                    image.has_orientation ? "It" : "Its image"));
  }
  if (!image.has_orientation) {
    if (image.shape == own.shape) return Eigen::Matrix4d::Identity();
    throw Error(
        fmt::format("It has {} voxels and its image {}.", fmt::join(own.shape, " x "), fmt::join(image.shape, " x ")));
  }
  const std::optional<Pairing> pairing =
      pair_voxels(image, own, matrix_of(own.affine).inverse() * matrix_of(image.affine));
  if (!pairing) return std::nullopt;
  const std::string fault =
      fmt::format("It lies up to {:.3g} mm, or {:.3g} voxels, off its image.", pairing->millimetres, pairing->voxels);
  if (pairing->voxels < 0.49) {
    if (pairing->voxels > unremarkable_offset) warnings.push_back(fault + " Its voxels are taken as the image's.");
    return pairing->to_mask;
  }
  if (mask.is_box) return std::nullopt;
  // With the very size of its image, it was most likely drawn on it, and then its header is what is wrong.
  throw Error(
      fmt::format("{} {} Give it the image's header if its own was lost, or else resample it onto the image's grid.",
                  fault, both_grids(image, own)));
}

template <class Stored>
std::string stored_as(const std::vector<int16_t>& values) {
  const std::vector<Stored> stored(values.begin(), values.end());
  return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored)};
}

}  // namespace

std::vector<int16_t> mask_on_image(const Mask& mask, const Grid& image) {
  std::vector<std::string> told_before;
  const Eigen::Matrix4d exact = matrix_of(mask.labels.grid.affine).inverse() * matrix_of(image.affine);
  return carry_labels(mask.labels, image.shape, match_voxels(image, mask, told_before).value_or(exact), false).values;
}

PreparedStack prepare_mask(const Mask& mask, const Provenance& image, int size) {
  std::vector<std::string> warnings;
  const std::optional<Eigen::Matrix4d> to_mask = match_voxels(image.source, mask, warnings);
  const Volume moved =
      to_mask ? Volume()
              : on_image_grid(mask.labels, image.source,
                              matrix_of(mask.labels.grid.affine).inverse() * matrix_of(image.source.affine), warnings);
  const CarriedLabels carried =
      carry_labels(to_mask ? mask.labels : moved, {size, size, image.shape[2]},
                   to_mask.value_or(Eigen::Matrix4d::Identity()) * matrix_of(image.to_source), true);
  warn_of_thin_classes(carried, "the network's pixels", " Raise --size or lower --spacing.", warnings);
  if (carried.outside > 0)
    warnings.emplace_back("Part of it is cropped away, so the network cannot find that part. Raise --size.");
  const bool bytes = std::ranges::all_of(carried.values, [](int16_t value) { return std::in_range<uint8_t>(value); });
  return {.voxels = bytes ? stored_as<uint8_t>(carried.values) : stored_as<int16_t>(carried.values),
          .depth = static_cast<int>(image.shape[2]),
          .size = size,
          .bytes_per_voxel = bytes ? 1 : 2,
          .provenance = image,
          .warnings = std::move(warnings)};
}

}  // namespace mri
