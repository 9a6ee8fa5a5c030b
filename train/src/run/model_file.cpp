#include "train/src/run/model_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "models/internal/files/weights.h"
#include "models/internal/networks/names.h"
#include "train/internal/options/options.h"
#include "train/internal/run/layout.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

namespace {

// Of a file with several models: the metadata of each.
constexpr const char* folds_key = "folds";

std::string fold_prefix(size_t model) { return fmt::format("fold{}.", model); }

std::vector<Safetensors> models_in(Safetensors contents, const std::filesystem::path& file) try {
  if (!contents.metadata.contains(folds_key)) return {std::move(contents)};
  NamedTensors shared = contents.tensors;
  std::erase_if(shared, [](const auto& named) { return named.first.starts_with("fold"); });
  std::vector<Safetensors> models;
  for (const nlohmann::json& metadata : nlohmann::json::parse(contents.metadata[folds_key])) {
    Safetensors own{under(fold_prefix(models.size()), contents.tensors), metadata};
    own.tensors.insert(shared.begin(), shared.end());
    own.metadata[thresholds_key] = contents.metadata[thresholds_key];
    models.push_back(std::move(own));
  }
  if (models.empty()) throw Error(fmt::format("{} holds no model.", file.string()));
  return models;
} catch (const nlohmann::json::exception&) {
  throw Error(fmt::format("The list of folds in {} is damaged.", file.string()));
}

SavedModel build_saved(Safetensors contents, const std::filesystem::path& file, const EncoderFactory& custom_encoder) {
  const ModelMetadata stored = read_model_metadata(contents.metadata, file);
  SavedModel saved{stored.options, contents.metadata, make_model(stored.model, {.custom_encoder = custom_encoder}),
                   stored.model};
  load_state(*saved.model, std::move(contents.tensors), file);
  saved.model->eval();
  return saved;
}

}  // namespace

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
  return build_saved(read_weights(file), file, custom_encoder);
}

std::vector<Safetensors> read_models(const std::filesystem::path& run) {
  std::vector<Safetensors> models;
  for (const std::filesystem::path& file : weight_files(run))
    std::ranges::move(models_in(read_weights(file), file), std::back_inserter(models));
  return models;
}

std::vector<SavedModel> load_models(const std::filesystem::path& run, const EncoderFactory& custom_encoder) {
  std::vector<SavedModel> models;
  for (Safetensors& own : read_models(run)) models.push_back(build_saved(std::move(own), run, custom_encoder));
  return models;
}

void export_models(const std::filesystem::path& run, const std::vector<std::optional<double>>& thresholds,
                   const std::filesystem::path& file) {
  std::vector<Safetensors> models = read_models(run);
  ScanHistory history;
  for (const std::filesystem::path& own : weight_files(run)) {
    const ScanHistory seen = history_of_weights(own).value_or(ScanHistory());
    if (history.empty()) history = seen;
    if (seen.empty()) continue;
    history[0].trained.insert(seen[0].trained.begin(), seen[0].trained.end());
    history[0].validated.insert(seen[0].validated.begin(), seen[0].validated.end());
  }
  Safetensors all = models.front();
  // So that a file of version 1 says all that a later one does.
  for (const auto& [key, value] : format_model_metadata(read_model_metadata(all.metadata, run)))
    all.metadata[key] = value;
  all.metadata[scan_history_key] = format_history(history);
  all.metadata[thresholds_key] = nlohmann::json(thresholds).dump();
  if (models.size() > 1) {
    std::erase_if(all.tensors, [&](const auto& named) {
      return !std::ranges::all_of(
          models, [&](const Safetensors& own) { return own.tensors.at(named.first).equal(named.second); });
    });
    nlohmann::json metadata;
    for (size_t model = 0; model < models.size(); ++model) {
      for (const auto& [name, tensor] : models[model].tensors) {
        if (!all.tensors.contains(name)) all.tensors[fold_prefix(model) + name] = tensor;
      }
      models[model].metadata.erase(scan_history_key);
      metadata.push_back(models[model].metadata);
    }
    all.metadata[folds_key] = metadata.dump();
  }
  write_safetensors(file, all);
}

FitOptions with_weights_of_run(FitOptions options) {
  if (std::ranges::count(weights_keywords, options.weights) > 0 || !std::filesystem::is_directory(options.weights) ||
      !run_around(options.weights))
    return options;
  const std::vector<std::filesystem::path> files = weight_files(options.weights);
  if (files.size() > 1) {
    throw Error(fmt::format("--weights {} has a model for each fold. Name one, such as {}.", options.weights,
                            files.front().parent_path().string()));
  }
  options.weights = files.front();
  const FitOptions earlier = options_in(files.front());
  if (is_whole_unet(encoder_of(earlier.model)))
    throw Error(fmt::format("--weights {} is a U-Net, which has no encoder to start from.", options.weights));
  if (encoder_of(options.model) != "auto") return options;
  set_encoder(options.model, encoder_of(earlier.model));
  return options;
}

}  // namespace mri
