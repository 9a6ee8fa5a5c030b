#include "train/src/run/model_file.h"

#include "models/internal/files/weights.h"

namespace mri {

void save_model(const std::filesystem::path& file, const NamedTensors& weights, const ModelMetadata& model, int epoch,
                Metadata metadata) {
  metadata.merge(format_model_metadata(model));
  metadata.insert({{"format", "pt"},  // what PyTorch's loaders look for
                   {"epoch", std::to_string(epoch)}});
  write_stored(file, {to_stored(weights), std::move(metadata)});
}

std::vector<SavedModel> load_models(const std::filesystem::path& run, const EncoderFactory& custom_encoder,
                                    at::Device device) {
  std::vector<SavedModel> models;
  for (const StoredModel& stored : read_models(run)) {
    const std::shared_ptr<Model> model = make_model(stored.model, {.custom_encoder = custom_encoder});
    load_state(*model, to_torch(stored.tensors), run);
    model->eval();
    model->to(device);
    models.push_back({stored.options, stored.metadata, model, stored.model});
  }
  return models;
}

}  // namespace mri
