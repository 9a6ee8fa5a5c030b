#include <itkBSplineControlPointImageFilter.h>
#include <itkN4BiasFieldCorrectionImageFilter.h>
#include <itkOtsuThresholdImageFilter.h>

#include "mri/base/error.h"
#include "volumes/src/prepare/corrections.h"
#include "volumes/src/prepare/itk_image.h"

namespace mri {
namespace {

using Foreground = itk::Image<uint8_t, 3>;
using N4 = itk::N4BiasFieldCorrectionImageFilter<ItkImage, Foreground, ItkImage>;

// The logarithm of the field, on the grid of `image`.
N4::ScalarImageType::Pointer fit_field(const ItkImage* image) {
  const auto otsu = itk::OtsuThresholdImageFilter<ItkImage, Foreground>::New();
  otsu->SetInput(image);
  otsu->SetInsideValue(0);
  otsu->SetOutsideValue(1);
  const N4::Pointer n4 = N4::New();
  n4->SetInput(image);
  n4->SetMaskImage(otsu->GetOutput());
  n4->SetNumberOfFittingLevels(4);
  N4::VariableSizeArrayType iterations(4);
  iterations.Fill(50);
  n4->SetMaximumNumberOfIterations(iterations);
  n4->Update();
  const auto spline =
      itk::BSplineControlPointImageFilter<N4::BiasFieldControlPointLatticeType, N4::ScalarImageType>::New();
  spline->SetInput(n4->GetLogBiasFieldControlPointLattice());
  spline->SetSplineOrder(n4->GetSplineOrder());
  spline->SetSize(image->GetLargestPossibleRegion().GetSize());
  spline->SetSpacing(image->GetSpacing());
  spline->Update();
  return spline->GetOutput();
}

}  // namespace

Volume without_bias_field(Volume volume) try {
  const std::array<int64_t, 3>& shape = volume.grid.shape;
  std::vector<float> values = volume.values();
  if (std::ranges::min(shape) < 2 || std::ranges::min(values) == std::ranges::max(values)) {
    volume.warnings.emplace_back("--n4 leaves it as it is, since it is one slice or blank.");
    return volume;
  }
  const ItkImage::Pointer image = shrunk_image(volume, 4);
  const N4::ScalarImageType::Pointer field = fit_field(image);
  const ItkImage::SizeType size = image->GetLargestPossibleRegion().GetSize();
  // The field is smooth, so it is interpolated: along each axis, between two cells and by a share.
  std::array<std::vector<std::pair<int64_t, float>>, 3> places;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const double block = image->GetSpacing()[axis] / volume.grid.spacing().at(axis),
                 last = static_cast<double>(size[axis]) - 1;
    for (int64_t index = 0; index < shape.at(axis); ++index) {
      const double place = std::clamp((static_cast<double>(index) + 0.5) / block - 0.5, 0.0, last),
                   cell = std::min(std::floor(place), last - 1);
      places.at(axis).emplace_back(cell, place - cell);
    }
  }
  const std::array<int64_t, 3> strides = volume.strides();
  std::vector<float> line(size[0]);
  for (int64_t k = 0; k < shape[2]; ++k) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      const auto [row, down] = places[1][j];
      const auto [slice, deep] = places[2][k];
      for (int64_t cell = 0; cell < std::ssize(line); ++cell) {
        const auto at = [&](int64_t own) {
          return std::lerp(field->GetPixel({{cell, row, own}})[0], field->GetPixel({{cell, row + 1, own}})[0], down);
        };
        line[cell] = std::exp(-std::lerp(at(slice), at(slice + 1), deep));
      }
      for (int64_t i = 0; i < shape[0]; ++i) {
        const auto [cell, across] = places[0][i];
        values[i * strides[0] + j * strides[1] + k * strides[2]] *= std::lerp(line[cell], line[cell + 1], across);
      }
    }
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw Error("--n4 finds no bias field in it.");
  volume.voxels = std::move(values);
  volume.rescales.clear();
  return volume;
} catch (const itk::ExceptionObject& failure) {
  throw Error(std::string("--n4 failed. ") + failure.GetDescription());
}

}  // namespace mri
