// Lets a Python test hold component removal against scipy's. It runs on the stand-in accelerator.
//
//   remove_components FILE LEAST      FILE holds `classes` and `owners`, and gets `classes` and `values_copied_back`

#include "models/internal/files/safetensors.h"
#include "tests/support/stand_in.h"
#include "train/src/targets/components.h"

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  using mri::testing::stand_in;
  mri::NamedTensors given = mri::to_torch(mri::read_stored(argv[1]).tensors);
  const at::Tensor kept = mri::remove_small_components(given["classes"].to(stand_in), given["owners"].to(stand_in),
                                                       at::tensor({std::stoi(argv[2])}).to(stand_in));
  const at::Tensor copied = at::tensor(mri::testing::values_copied_back());
  mri::write_stored(argv[1], {mri::to_stored({{"classes", kept}, {"values_copied_back", copied}}), {}});
}
