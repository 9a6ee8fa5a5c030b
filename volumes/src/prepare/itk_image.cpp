#include "volumes/src/prepare/itk_image.h"

#include <itkMultiThreaderBase.h>

#include <algorithm>
#include <cmath>

namespace mri {

ItkImage::Pointer shrunk_image(const Volume& volume, double mm) {
  // Each stack has a thread of ours already, and sums in one order give the same bytes.
  [[maybe_unused]] static const bool is_serial = [] {
    itk::MultiThreaderBase::SetGlobalDefaultThreader(itk::MultiThreaderBase::ThreaderEnum::Platform);
    itk::MultiThreaderBase::SetGlobalDefaultNumberOfThreads(1);
    itk::Object::GlobalWarningDisplayOff();
    return true;
  }();
  const Grid& grid = volume.grid;
  std::array<int64_t, 3> block{};
  ItkImage::SizeType size;
  ItkImage::SpacingType spacing;
  ItkImage::DirectionType direction;
  ItkImage::PointType origin;
  for (unsigned axis = 0; axis < 3; ++axis) origin[axis] = grid.affine.at(axis)[3];
  for (unsigned axis = 0; axis < 3; ++axis) {
    const double step = grid.spacing().at(axis);
    block.at(axis) = std::max<int64_t>(1, std::min<int64_t>(std::llround(mm / step), grid.shape.at(axis) / 8));
    size[axis] = grid.shape.at(axis) / block.at(axis);
    spacing[axis] = step * static_cast<double>(block.at(axis));
    for (unsigned row = 0; row < 3; ++row) {
      direction[row][axis] = grid.affine.at(row).at(axis) / step;
      origin[row] += direction[row][axis] * (spacing[axis] - step) / 2;
    }
  }
  const ItkImage::Pointer image = ItkImage::New();
  image->SetRegions(size);
  image->SetSpacing(spacing);
  image->SetDirection(direction);
  image->SetOrigin(origin);
  image->Allocate(true);
  const std::vector<float> values = volume.values();
  const std::array<int64_t, 3> strides = volume.strides();
  const auto end = [&](unsigned axis) { return static_cast<int64_t>(size[axis]) * block.at(axis); };
  const float share = 1.0F / static_cast<float>(block[0] * block[1] * block[2]);
  for (int64_t k = 0; k < end(2); ++k) {
    for (int64_t j = 0; j < end(1); ++j) {
      float* line = &image->GetPixel({{0, j / block[1], k / block[2]}});
      for (int64_t i = 0, count = end(0); i < count; ++i)
        line[i / block[0]] += share * values[i * strides[0] + j * strides[1] + k * strides[2]];
    }
  }
  return image;
}

}  // namespace mri
