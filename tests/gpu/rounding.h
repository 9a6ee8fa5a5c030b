#pragma once

// In this program a CPU's products round as a GPU's do: 16-bit operands are summed in fp32, and the result is rounded
// once. That also spares the rehearsal libtorch's very slow 16-bit fallbacks.

namespace mri::testing {

/// In which passes a CPU's convolutions add their terms last to first, and so round otherwise than the reference does.
struct ReversedSums {
  bool forward = false;
  bool backward = false;
};

ReversedSums& reversed_sums();

}  // namespace mri::testing
