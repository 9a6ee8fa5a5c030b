#include <itkEuler3DTransform.h>
#include <itkMattesMutualInformationImageToImageMetricv4.h>
#include <itkRegularStepGradientDescentOptimizerv4.h>

#include "mri/base/error.h"
#include "volumes/src/prepare/corrections.h"
#include "volumes/src/prepare/itk_image.h"

namespace mri {
namespace {

using Rigid = itk::Euler3DTransform<double>;
using MutualInformation = itk::MattesMutualInformationImageToImageMetricv4<ItkImage, ItkImage>;

// Evenly spread and off the grid, where interpolation would else favour some shifts.
MutualInformation::FixedSampledPointSetType::Pointer sample_points(const ItkImage& image) {
  constexpr unsigned count = 20'000;
  constexpr std::array steps = {0.8191725134, 0.6710436067, 0.5497004779};  // of Roberts' sequence
  const auto points = MutualInformation::FixedSampledPointSetType::New();
  for (unsigned sample = 0; sample < count; ++sample) {
    itk::ContinuousIndex<double, 3> index;
    for (unsigned axis = 0; axis < 3; ++axis)
      index[axis] = std::fmod(sample * steps.at(axis), 1) *
                    static_cast<double>(image.GetLargestPossibleRegion().GetSize(axis) - 1);
    points->SetPoint(sample, image.TransformContinuousIndexToPhysicalPoint<float>(index));
  }
  return points;
}

void refine(Rigid& move, const ItkImage& moving, const ItkImage& fixed, double mm, double radius) {
  const auto metric = MutualInformation::New();
  metric->SetNumberOfHistogramBins(32);
  metric->SetFixedImage(&fixed);
  metric->SetMovingImage(&moving);
  metric->SetMovingTransform(&move);
  metric->SetUseFixedImageGradientFilter(false);
  metric->SetUseMovingImageGradientFilter(false);
  metric->SetFixedSampledPointSet(sample_points(fixed));
  metric->SetUseSampledPointSet(true);
  metric->Initialize();
  const auto optimizer = itk::RegularStepGradientDescentOptimizerv4<double>::New();
  itk::OptimizerParameters<double> scales(6);
  for (unsigned place = 0; place < 6; ++place) scales[place] = place < 3 ? radius * radius : 1;
  optimizer->SetMetric(metric);
  optimizer->SetScales(scales);
  optimizer->SetLearningRate(mm / 2);
  optimizer->SetRelaxationFactor(0.7);
  optimizer->SetMinimumStepLength(mm / 100);
  optimizer->SetGradientMagnitudeTolerance(1e-9);
  optimizer->SetNumberOfIterations(100);
  optimizer->SetReturnBestParametersAndValue(true);
  optimizer->StartOptimization();
}

}  // namespace

Affine aligned_affine(const Volume& moving, const Volume& fixed) try {
  const Grid& grid = fixed.grid;
  if (!moving.grid.has_orientation || !grid.has_orientation || std::ranges::min(moving.grid.shape) < 4 ||
      std::ranges::min(grid.shape) < 4)
    throw Error("--register needs series with their geometry, and with 4 slices or more.");
  Rigid::InputPointType centre;
  double width = 0;
  for (unsigned row = 0; row < 3; ++row) {
    centre[row] = grid.affine.at(row)[3];
    for (unsigned axis = 0; axis < 3; ++axis)
      centre[row] += grid.affine.at(row).at(axis) * static_cast<double>(grid.shape.at(axis) - 1) / 2;
    width = std::max(width, grid.spacing().at(row) * static_cast<double>(grid.shape.at(row)));
  }
  const Rigid::Pointer move = Rigid::New();
  move->SetCenter(centre);
  for (const double cells : {32, 64, 128})
    refine(*move, *shrunk_image(moving, width / cells), *shrunk_image(fixed, width / cells), width / cells, width / 4);
  // It takes the fixed one's places to the moving one's, and the affine needs the reverse.
  Affine aligned{};
  for (unsigned row = 0; row < 3; ++row) {
    for (unsigned column = 0; column < 4; ++column) {
      for (unsigned inner = 0; inner < 3; ++inner)
        aligned.at(row).at(column) += move->GetMatrix()[inner][row] * (moving.grid.affine.at(inner).at(column) -
                                                                       (column == 3 ? move->GetOffset()[inner] : 0));
    }
  }
  return aligned;
} catch (const itk::ExceptionObject&) {
  throw Error("--register finds too little that it shares with the first series. Check their headers.");
}

}  // namespace mri
