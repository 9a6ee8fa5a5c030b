#include "mri/models/description.h"

#include "models/internal/networks/blend.h"
#include "models/internal/networks/segment_and_measure.h"
#include "models/src/networks/unet.h"
#include "mri/models/aggregator.h"
#include "mri/models/classifier.h"
#include "mri/models/encoders.h"

namespace mri {

ModelDescription describe_classifier(const ModelOptions& options, int64_t series, std::vector<OutputGroup> outputs) {
  const std::string& within = options.spatial_pooling;
  if (within != "max" && within != "mean" && !has_layout(within))
    throw Error("--spatial-pooling takes max, mean, layout or focal, not \"" + within + "\".");
  const std::string name = encoder_of(options);
  if (name == "unet") throw Error("--encoder unet needs --segment.");
  const EncoderSpec encoder = name == "custom" || name == "resunet"
                                  ? EncoderSpec{name}
                                  : encoders().at(name == "auto" ? default_encoder : name);
  const AggregatorSpec& aggregator = aggregators().at(options.pooling);
  return {.encoder = encoder.name,
          .encoder_sizes = encoder.sizes,
          .scaling = encoder.scaling,
          .channels = options.adjacent ? 3 : 1,
          .spatial_pooling = options.spatial_pooling,
          .aggregator = aggregator.name,
          .aggregator_sizes = aggregator.sizes,
          .series = series,
          .outputs = std::move(outputs),
          .pools_centre = has_layout(within)};
}

ModelDescription with_mask_decoders(ModelDescription model, int64_t classes) {
  model.mask_classes = classes;
  model.widths = {32, 32, 32};
  model.decoders = 3;
  return model;
}

std::shared_ptr<Encoder> make_described_encoder(const ModelDescription& description, int64_t channels,
                                                const BuildOptions& options, at::Generator& generator) {
  if (description.encoder == "resunet") return nullptr;
  if (description.encoder != "custom")
    return encoders()
        .at(description.encoder)
        .make({channels, description.encoder_sizes}, {generator, options.freeze_norm});
  if (!options.custom_encoder)
    throw Error("This model has a custom encoder, so only a program that defines that encoder can use it.");
  // Its layers draw their first weights from libtorch's global generator.
  at::manual_seed(options.seed);
  return options.custom_encoder(static_cast<int>(channels));
}

Encoder* encoder_in(Model& model) {
  const auto children = model.named_children();
  return children.contains("encoder") ? dynamic_cast<Encoder*>(children["encoder"].get()) : nullptr;
}

Registry<ModelKind>& model_kinds() {
  static Registry<ModelKind> all("kind of model");
  return all;
}

std::shared_ptr<Model> make_model(const ModelDescription& description, const BuildOptions& options) {
  if (!description.kind.empty()) return model_kinds().at(description.kind).make(description);
  if (!description.blended.empty()) return std::make_shared<Blend>(description, options);
  if (description.decoders > 0) return std::make_shared<SegmentAndMeasure>(description, options);
  if (description.encoder == "unet") return make_unet(description, options);
  if (description.members > 1) return make_ensemble(description, options);
  if (description.mask_classes > 0) return make_cascade(description, options);
  return std::make_shared<Classifier>(description, options);
}

}  // namespace mri
