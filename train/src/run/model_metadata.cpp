#include "train/internal/run/model_metadata.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "train/internal/run/layout.h"
#include "train/src/run/migrations.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputScaling, mean, deviation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OutputGroup, count, exclusive, share_a_score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SliceOutput, name, adds_to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelDescription, encoder, encoder_sizes, scaling, channels,
                                                spatial_pooling, aggregator, aggregator_sizes, series, outputs,
                                                covariates, slice_outputs, mask_classes, widths, reach, members,
                                                normalises_by_stack, measurements, blended, pools_centre,
                                                fills_missing_series, decoders, pixel_mm, compares_series, kind,
                                                cascade)

namespace {

// Of a file with several models: the metadata of each.
constexpr const char* folds_key = "folds";

std::string fold_prefix(size_t model) { return fmt::format("fold{}.", model); }

StoredModel stored_model(Metadata metadata, StoredTensors tensors, const std::filesystem::path& file) {
  migrate_metadata(metadata, file);
  migrate_tensors(tensors);
  FitOptions options;
  if (metadata.contains("format_version"))
    apply_config(metadata["config"], file, describe_model_file(options, target_choices()));
  if (options.data.series.empty()) {
    throw Error(
        fmt::format("{} holds no model of `mri-train fit`. To train from it, pass it as --weights.", file.string()));
  }
  return {{options, read_description(metadata["model"], file)}, std::move(metadata), std::move(tensors)};
}

std::vector<StoredModel> models_in(StoredFile contents, const std::filesystem::path& file) try {
  contents.tensors.erase(centring_tensor);
  if (!contents.metadata.contains(folds_key)) return {stored_model(contents.metadata, contents.tensors, file)};
  StoredTensors shared = contents.tensors;
  std::erase_if(shared, [](const auto& named) { return named.first.starts_with("fold"); });
  std::vector<StoredModel> models;
  for (Metadata metadata : nlohmann::json::parse(contents.metadata[folds_key]).get<std::vector<Metadata>>()) {
    StoredTensors own = under(fold_prefix(models.size()), contents.tensors);
    own.insert(shared.begin(), shared.end());
    metadata[thresholds_key] = contents.metadata[thresholds_key];
    models.push_back(stored_model(std::move(metadata), std::move(own), file));
  }
  if (models.empty()) throw Error(fmt::format("{} holds no model.", file.string()));
  return models;
} catch (const nlohmann::json::exception&) {
  throw Error(fmt::format("The list of folds in {} is damaged.", file.string()));
}

ScanHistory history_of_all(const std::filesystem::path& run) {
  ScanHistory history;
  for (const std::filesystem::path& own : weight_files(run)) {
    const ScanHistory seen = history_of_weights(own).value_or(ScanHistory());
    if (history.empty()) history = seen;
    if (seen.empty()) continue;
    history[0].trained.insert(seen[0].trained.begin(), seen[0].trained.end());
    history[0].validated.insert(seen[0].validated.begin(), seen[0].validated.end());
  }
  return history;
}

}  // namespace

std::string format_description(const ModelDescription& description) { return nlohmann::json(description).dump(); }

ModelDescription read_description(const std::string& json, const std::filesystem::path& file) try {
  return nlohmann::json::parse(json).get<ModelDescription>();
} catch (const nlohmann::json::exception&) {
  throw Error(fmt::format("The model's description in {} is damaged.", file.string()));
}

Metadata format_model_metadata(ModelMetadata metadata) {
  if (!metadata.options.augment.enabled) metadata.options.augment.flip = Flip::none;
  return {{"format_version", std::to_string(weights_version)},
          {"config", format_config(describe_model_file(metadata.options, target_choices()))},
          {"model", format_description(metadata.model)}};
}

std::vector<StoredModel> read_models(const std::filesystem::path& run) {
  std::vector<StoredModel> models;
  std::map<std::string, StoredTensors> shared;
  for (const std::filesystem::path& file : weight_files(run))
    std::ranges::move(models_in(read_with_shared(file, &shared), file), std::back_inserter(models));
  return models;
}

StoredModel read_model_header(const std::filesystem::path& run) {
  const std::filesystem::path file = weight_files(run).front();
  return stored_model(read_stored_metadata(file), {}, file);
}

StoredFile export_models(const std::filesystem::path& run, const std::vector<std::optional<double>>& thresholds) {
  std::vector<StoredModel> models = read_models(run);
  StoredFile all{models.front().tensors, models.front().metadata};
  all.metadata[scan_history_key] = format_history(history_of_all(run));
  all.metadata[thresholds_key] = nlohmann::json(thresholds).dump();
  if (models.size() > 1) {
    std::erase_if(all.tensors, [&](const auto& named) {
      return !std::ranges::all_of(models, [&](const StoredModel& own) {
        return own.tensors.contains(named.first) && own.tensors.at(named.first) == named.second;
      });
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
  return all;
}

}  // namespace mri
