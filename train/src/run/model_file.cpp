#include "train/src/run/model_file.h"

#include <fmt/format.h>

#include "models/internal/files/weights.h"
#include "models/internal/networks/names.h"
#include "train/src/run/layout.h"

namespace mri {

void save_model(const std::filesystem::path& file, NamedTensors weights, const ModelMetadata& model, int epoch,
                std::map<std::string, std::string> metadata) {
  metadata.merge(format_model_metadata(model));
  metadata.insert({{"format", "pt"},  // what PyTorch's loaders look for
                   {"epoch", std::to_string(epoch)}});
  write_safetensors(file, {std::move(weights), std::move(metadata)});
}

FitOptions options_in(const std::filesystem::path& file) {
  return read_model_metadata(read_safetensors(file).metadata, file).options;
}

SavedModel load_model(const std::filesystem::path& file, const EncoderFactory& custom_encoder) {
  Safetensors contents = read_safetensors(file);
  const ModelMetadata stored = read_model_metadata(contents.metadata, file);
  SavedModel saved{stored.options, contents.metadata, make_model(stored.model, {.custom_encoder = custom_encoder}),
                   stored.model};
  load_state(*saved.model, std::move(contents.tensors), file);
  saved.model->eval();
  return saved;
}

FitOptions with_weights_of_run(FitOptions options) {
  if (!std::filesystem::is_directory(options.weights) || !run_around(options.weights)) return options;
  const std::vector<std::filesystem::path> files = weight_files(options.weights);
  if (files.size() > 1) {
    throw Error(fmt::format("--weights {} has a model for each fold. Name one, such as {}.", options.weights,
                            files.front().parent_path().string()));
  }
  options.weights = files.front();
  const FitOptions earlier = options_in(files.front());
  if (earlier.data.has_masks())
    throw Error(fmt::format("--weights {} is a U-Net, which has no encoder to start from.", options.weights));
  if (encoder_of(options.model) != "auto") return options;
  set_encoder(options.model, encoder_of(earlier.model));
  return options;
}

}  // namespace mri
