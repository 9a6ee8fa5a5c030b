#include "mri/base/error.h"
#include "volumes/src/prepare/corrections.h"

#ifndef MRI_WITH_ITK
namespace mri {

Volume without_bias_field(Volume /*volume*/) {  // NOLINT(performance-unnecessary-value-param)
  throw Error("--n4 needs ITK. Build with -DMRI_WITH_ITK=ON.");
}

Affine aligned_affine(const Volume& /*moving*/, const Volume& /*fixed*/) {
  throw Error("--register needs ITK. Build with -DMRI_WITH_ITK=ON.");
}

}  // namespace mri
#endif
