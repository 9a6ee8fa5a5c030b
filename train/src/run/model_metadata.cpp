#include "train/internal/run/model_metadata.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/internal/config.h"
#include "models/internal/networks/names.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/target_kinds.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputScaling, mean, deviation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OutputGroup, count, exclusive, share_a_score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SliceOutput, name, adds_to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelDescription, encoder, encoder_sizes, scaling, channels,
                                                spatial_pooling, aggregator, aggregator_sizes, series, outputs,
                                                covariates, slice_outputs, mask_classes, widths, reach, members,
                                                normalises_by_stack, measurements, tuned)

namespace {

// These numbers are what version 1 built. They must never follow the registries.
ModelDescription of_version_1(const FitOptions& options) {
  static const std::map<std::string, std::vector<int64_t>> sizes = {{"small", {16, 32, 48, 64, 64}},
                                                                    {"resnet18", {2, 2, 2, 2, 64}},
                                                                    {"resnet34", {3, 4, 6, 3, 64}},
                                                                    {"resnet50", {3, 4, 6, 3, 64}},
                                                                    {"resnet3d", {1, 1, 1, 1, 32}},
                                                                    {"unet", {16, 32, 64}},
                                                                    {"attention", {64}}};
  const auto sizes_of = [&](const std::string& name) {
    return sizes.contains(name) ? sizes.at(name) : std::vector<int64_t>();
  };
  ModelDescription model{
      encoder_of(options.model), sizes_of(encoder_of(options.model)), {0.449, 0.226}, options.model.adjacent ? 3 : 1};
  if (options.data.segment) {
    model.outputs = {{1 + std::ssize(options.data.classes)}};
    return model;
  }
  model.spatial_pooling = options.model.spatial_pooling == Pooling::max ? "max" : "mean";
  model.aggregator = aggregator_of(options.model);
  model.aggregator_sizes = sizes_of(model.aggregator);
  model.series = std::ssize(options.data.series);
  model.outputs = outputs_for(declared_targets(options.data));
  return model;
}

}  // namespace

std::string format_description(const ModelDescription& description) { return nlohmann::json(description).dump(); }

ModelDescription read_description(const std::string& json, const FitOptions& options,
                                  const std::filesystem::path& file) try {
  return json.empty() ? of_version_1(options) : nlohmann::json::parse(json).get<ModelDescription>();
} catch (const nlohmann::json::exception&) {
  throw Error(fmt::format("The model's description in {} is damaged.", file.string()));
}

std::map<std::string, std::string> format_model_metadata(ModelMetadata metadata) {
  if (!metadata.options.augment.enabled) metadata.options.augment.flip = Flip::none;
  return {{"format_version", std::to_string(weights_version)},
          {"config", format_config(describe_model_file(metadata.options, target_choices()))},
          {"model", format_description(metadata.model)}};
}

ModelMetadata read_model_metadata(std::map<std::string, std::string> metadata, const std::filesystem::path& file) {
  FitOptions options;
  if (metadata.contains("format_version")) {
    check_version(file, metadata["format_version"], weights_version);
    apply_stored_config(metadata["config"], file, describe_model_file(options, target_choices()));
  }
  if (options.data.series.empty()) {
    throw Error(
        fmt::format("{} holds no model of `mri-train fit`. To train from it, pass it as --weights.", file.string()));
  }
  return {options, read_description(metadata["model"], options, file)};
}

}  // namespace mri
