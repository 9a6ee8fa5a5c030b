#include "train/src/run/migrations.h"

#include <fmt/format.h>

#include <cstring>

#include "base/internal/files.h"
#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "train/internal/run/model_metadata.h"
#include "train/src/options/heads.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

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
  model.spatial_pooling = options.model.spatial_pooling;
  model.aggregator = options.model.pooling;
  model.aggregator_sizes = sizes_of(model.aggregator);
  model.series = std::ssize(options.data.series);
  model.outputs = outputs_for(declared_targets(options.data));
  return model;
}

// Version 1 stored no description. In version 2, a blend was its ridge head with a list of `tuned` networks.
std::string description_for_today(const std::string& stored, const FitOptions& options, const fs::path& file) {
  if (stored.empty()) return format_description(of_version_1(options));
  const ModelDescription whole = read_description(stored, file);
  std::vector<ModelDescription> networks;
  for (const nlohmann::json& own : nlohmann::json::parse(stored).value("tuned", nlohmann::json::array()))
    networks.push_back(read_description(own.dump(), file));
  return format_description(networks.empty() ? whole : describe_blend(whole, {whole, describe_blend(whole, networks)}));
}

StoredTensor stored_floats(std::vector<float> values, std::vector<int64_t> shape) {
  const auto own = std::make_shared<std::vector<float>>(std::move(values));
  return {"F32", std::move(shape), {reinterpret_cast<const char*>(own->data()), own->size() * sizeof(float)}, own};
}

int version_of_config(const fs::path& run) {
  FitOptions options;
  const fs::path file = run / "config.toml";
  return apply_config(read_file(file), file, all_of(describe(options, target_choices()))).version.value_or(1);
}

// Where a preset of weights' version 1 set something else than today's, and the user did not.
void take_former_preset(FitOptions& asked) {
  const auto set = [&](const char* flag, auto& field, const auto& today, const auto& former) {
    if (field == today && !(asked.given && asked.given->as_flags.contains(flag))) field = former;
  };
  if (asked.preset == "strong") set("pooling", asked.model.pooling, "exam-attention", "attention");
  if (asked.preset != "quick") return;
  set("spatial-pooling", asked.model.spatial_pooling, "layout", "mean");
  set("pooling", asked.model.pooling, "layout", "attention");
  if (!takes_steps(asked.learning)) set("head", asked.learning.head, asked.learning.head, LearningOptions().head);
}

}  // namespace

void check_version(const fs::path& file, const std::string& version, int newest) {
  for (int known = 1; known <= newest; ++known) {
    if (version == std::to_string(known)) return;
  }
  throw Error(fmt::format("{} has format version {}, and this mri-train reads up to version {}. Use a newer mri-train.",
                          file.string(), version, newest));
}

void migrate_config(const Options& options, int version) {
  if (version > 1) return;
  const auto is = [&](std::string_view name, std::string_view value) {
    const auto option = std::ranges::find(options, name, &Option::name);
    return option != options.end() && format_value(option->get()) == value;
  };
  const auto set = [&](std::string_view name, const std::string& value) { option_named(options, name).set({value}); };
  if (is("intensity", "")) set("intensity", "percentile");
  if (is("rare-classes", "1") && (is("segment", "1") || is("with-masks", "1"))) set("rare-classes", "0");
  if (is("augment", "0")) set("flip", "none");
  if (is("keep", "auto") && is("folds", "0") && is("head", "trained")) set("keep", "best");
  if (is("keep", "last") && !is("head", "trained")) set("keep", "auto");
  // A ridge head was stored as one epoch at a rate of 0.
  if (is("head", "ridge") && is("lr", "0")) {
    for (const char* name : {"lr", "optimizer", "accumulate"}) set(name, "auto");
    if (is("epochs", "1")) set("epochs", std::to_string(LearningOptions().epochs));
  }
}

void migrate_metadata(Metadata& metadata, const fs::path& file) {
  if (!metadata.contains("format_version") || metadata["format_version"] == std::to_string(weights_version)) return;
  check_version(file, metadata["format_version"], weights_version);
  FitOptions options;
  const Options described = describe_model_file(options, target_choices());
  apply_config(metadata["config"], file, described);
  migrate_config(described, 1);
  metadata["config"] = format_config(described);
  metadata["model"] = description_for_today(metadata["model"], options, file);
  metadata["format_version"] = std::to_string(weights_version);
}

void migrate_tensors(StoredTensors& tensors) {
  const auto of_networks = tensors.extract("tuned_weight");
  if (of_networks.empty()) return;
  StoredTensors renamed = with_prefix("outputs.", under("outputs.", tensors));
  for (const std::string part : {"encoder.", "head."})
    renamed.merge(with_prefix(member_prefix(0) + part, under(part, tensors)));
  int64_t networks = 0;
  for (; tensors.contains(fmt::format("tuned{}.head.weight", networks)); ++networks) {
    for (const std::string part : {"encoder.", "head."}) {
      renamed.merge(with_prefix(member_prefix(1) + member_prefix(networks) + part,
                                under(fmt::format("tuned{}.{}", networks, part), tensors)));
    }
  }
  const std::string_view bytes = of_networks.mapped().bytes;
  const auto scores = static_cast<int64_t>(bytes.size() / sizeof(float));
  std::vector<float> weights(2 * scores, 1);
  std::memcpy(weights.data() + scores, bytes.data(), scores * sizeof(float));
  renamed["weight"] = stored_floats(weights, {2, scores});
  renamed[member_prefix(1) + "weight"] =
      stored_floats(std::vector(networks * scores, 1 / static_cast<float>(networks)), {networks, scores});
  renamed["bias"] = renamed[member_prefix(1) + "bias"] = stored_floats(std::vector<float>(scores), {scores});
  tensors = std::move(renamed);
}

void migrate_record(nlohmann::ordered_json& record, const fs::path& run) {
  check_version(run / "run.json", record.at("format_version").dump());
  if (record.contains("candidates")) return;
  record.emplace("candidates", nlohmann::ordered_json::array());
  record.emplace("seen_scans", "[]");
  record.emplace("thresholds", nlohmann::ordered_json::array());
  record.emplace("first_release", !record.contains("model"));
  record.emplace("model", "");
  const std::optional<FitOptions> options =
      fs::exists(run / "config.toml") ? std::optional(read_run_options(run)) : std::nullopt;
  if (options) record["model"] = description_for_today(record["model"], *options, run / "run.json");
  if (!record.contains("result")) return;
  const bool chose_epoch = record.at("asked").value("keep", "") != "\"last\"";
  nlohmann::ordered_json& result = record["result"];
  result.emplace("chose_epoch", chose_epoch);
  result.emplace("metrics", std::vector(result.at("labels").size(), result.at("metric")));
  if (!options || takes_steps(options->learning)) return;
  for (nlohmann::ordered_json& model : result.at("models")) model["epochs_run"] = model["kept_epoch"] = 0;
}

void migrate_command(const fs::path& run, FitOptions& asked, RunRecord& record) {
  if (record.of_first_release) take_former_preset(asked);
  if (version_of_config(run) > 1) return;
  if (record.asked["flip"] == R"("horizontal")") record.asked["flip"] = R"("none")";
  if (record.asked["min-component"] == "0") record.asked.erase("min-component");
  if (record.asked["fit"] == R"("scale")") record.asked["fit"] = R"("auto")";
}

void migrate_exhibits(nlohmann::json& exhibits, const fs::path& file) {
  check_version(file, exhibits.at("format_version").dump());
  exhibits.emplace("lacks_pictures", false);
  // It has "shortcuts" in their place, which saw the exams that they scored.
  if (exhibits.emplace("baselines", nlohmann::json::array()).second) {
    exhibits.at("data").at(0)["file"] = "cohort";
    exhibits.at("data").at(1)["file"] = "stacks";
  }
  for (const char* part : {"data", "baselines"}) {
    for (nlohmann::json& table : exhibits.at(part)) {
      table.emplace("shown", table.at("rows"));
      table.emplace("note", "");
    }
  }
  // A case was two pictures of one slice, which become a series each.
  for (nlohmann::json& one : exhibits.at("cases")) {
    if (one.contains("view")) continue;
    const bool of_masks = one.at("verdict").get<std::string>().find("Dice") != std::string::npos;
    nlohmann::json sides = one.at("directions"), series;
    const nlohmann::json none = nlohmann::json::array();
    sides.push_back("");
    for (const char* name : {of_masks ? "true mask" : "scan", of_masks ? "predicted mask" : "heat map"}) {
      const nlohmann::json slice = {
          {"picture", one.at("pictures").at(series.size())}, {"place", one.at("place")}, {"layers", none}};
      series.push_back({{"name", name}, {"sides", sides}, {"key", 0}, {"slices", nlohmann::json::array({slice})}});
    }
    one["view"] = {{"series", series}, {"first", 1}, {"layers", none}, {"classes", none}};
  }
}

}  // namespace mri
