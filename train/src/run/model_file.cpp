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
  const std::vector<StoredModel> all = read_models(run);
  const auto encoder_in_file = [](const StoredModel& stored) {
    return under((stored.model.blended.empty() ? "" : member_prefix(0)) + "encoder.", stored.tensors);
  };
  const StoredTensors first = encoder_in_file(all.front());
  for (const StoredModel& stored : all) {
    const std::shared_ptr<Model> model = make_model(stored.model, {.custom_encoder = custom_encoder});
    load_state(*model, to_torch(stored.tensors), run);
    model->eval();
    model->to(device);
    models.push_back(
        {stored.options, stored.metadata, model, stored.model, !first.empty() && encoder_in_file(stored) == first});
  }
  return models;
}

void for_each_output(const std::vector<SavedModel>& models, const Batch& batch, const OutputsVisit& visit) {
  std::any shared;
  for (size_t place = 0; place < models.size(); ++place) {
    Model& model = *models[place].model;
    std::any unshared;
    visit(place, model.outputs_sharing(batch, models[place].has_first_encoder ? shared : unshared));
  }
}

}  // namespace mri
