#include "models/internal/encoders/registry.h"

namespace mri {

// Each is defined in the file of its network. A linker would drop a file that nothing names.
std::vector<EncoderSpec> small_encoders(), alexnet_encoders(), resnet_encoders(), dinov2_encoders();

Registry<EncoderSpec>& encoders() {
  static Registry<EncoderSpec> all("encoder",
                                   {small_encoders(), alexnet_encoders(), resnet_encoders(), dinov2_encoders()});
  return all;
}

}  // namespace mri
