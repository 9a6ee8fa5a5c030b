#pragma once

#include <string>
#include <vector>

#include "volumes/src/scans/dicom/images.h"

namespace mri::scans::dicom {

using Images = std::vector<const Image*>;

struct Stack {
  Images images;  ///< in order along the normal
  Grid grid;
  int echo = 1;
  int volume = 1;
  std::optional<double> b_value;
  /// These two continue a sentence whose subject is the stack.
  std::string problem;
  std::vector<std::string> warnings;
};

/// Splits the images of one series into stacks, and orders and places each. No image is lost, except for copies.
std::vector<Stack> form_stacks(const Images& series);

}  // namespace mri::scans::dicom
