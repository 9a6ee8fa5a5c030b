#include "mri/models/encoders.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace mri {

// Each is defined in the file of its network. A linker would drop a file that nothing names.
std::vector<EncoderSpec> small_encoders(), alexnet_encoders(), resnet_encoders(), dinov2_encoders(),
    convnext_encoders(), efficientnet_encoders();

namespace {

Registry<EncoderSpec> built_in_encoders() {
  return Registry<EncoderSpec>("encoder", {small_encoders(), alexnet_encoders(), resnet_encoders(), dinov2_encoders(),
                                           convnext_encoders(), efficientnet_encoders()});
}

}  // namespace

Registry<EncoderSpec>& encoders() {
  static Registry<EncoderSpec> all = built_in_encoders();
  return all;
}

bool is_built_in_encoder(const std::string& name) {
  static const Registry<EncoderSpec> ours = built_in_encoders();
  return std::ranges::count(ours.all(), name, &EncoderSpec::name) > 0;
}

void check_hub_name(const std::string& name, const std::string& encoder) {
  static const std::set<std::string> publishers = {"timm", "facebook", "microsoft", "google", "nvidia", "openai"};
  if (!publishers.contains(name.substr(0, name.find('/')))) return;
  // After the dot, timm says how a network was trained.
  const auto network_of = [](const std::string& hub_name) { return hub_name.substr(0, hub_name.find('.')); };
  std::vector<std::string> usable;
  for (const EncoderSpec& known : encoders().all()) {
    if (known.hub_name.empty()) continue;
    usable.push_back(known.hub_name);
    if (network_of(known.hub_name) != network_of(name)) continue;
    if (encoder == "auto" || encoder == known.name) return;
    throw Error(fmt::format("--weights {} is for --encoder {}, and not for {}.", name, known.name, encoder));
  }
  throw Error(fmt::format(
      "--weights {} is not a network that mri-train can run. It runs these, timm's with any tag after the dot:\n  {}",
      name, fmt::join(usable, "\n  ")));
}

}  // namespace mri
