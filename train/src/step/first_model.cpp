#include "train/src/step/first_model.h"

#include <fmt/format.h>

#include "models/internal/files/weights.h"
#include "mri/models/classifier.h"
#include "mri/models/pretrained.h"
#include "train/src/step/earlier_unet.h"

namespace mri {

std::filesystem::path first_weights(const FitOptions& options, Log& log) {
  if (options.weights == "none") return {};
  if (is_hub_name(options.weights)) return fetch_from_hub(options.weights, log);
  if (!std::filesystem::is_regular_file(options.weights)) {
    throw Error(
        fmt::format("--weights {} is not a file. Give a safetensors file, a run folder, a Hugging Face name such as "
                    "timm/resnet18.a1_in1k, or none.",
                    options.weights));
  }
  return options.weights;
}

std::shared_ptr<Model> first_model(const ModelPlan& plan, Log& log) {
  std::shared_ptr<Model> model = make_model(plan.model, plan.build());
  const std::filesystem::path file = first_weights(plan.options, log);
  if (file.empty()) return model;
  Encoder* encoder = encoder_in(*model);
  if (encoder != nullptr) load_encoder(*encoder, file);
  const std::optional<FitOptions> earlier = earlier_unet_in(file);
  if (encoder == nullptr && !earlier) throw Error(fmt::format("--weights {} holds no U-Net.", file.string()));
  if (encoder == nullptr || (earlier && earlier->model.widths == plan.options.model.widths))
    load_earlier_unet(*model, plan.options, file);
  return model;
}

}  // namespace mri
