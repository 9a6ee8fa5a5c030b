#include "train/internal/run/layout.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/internal/config.h"
#include "base/internal/files.h"
#include "train/internal/statistics/target_kinds.h"

namespace mri {

namespace fs = std::filesystem;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelResult, fold, epochs_run, kept_epoch)

namespace {

std::vector<std::optional<double>> optional_numbers(const nlohmann::ordered_json& list) {
  std::vector<std::optional<double>> numbers;
  for (const nlohmann::ordered_json& one : list)
    numbers.push_back(one.is_null() ? std::nullopt : std::optional(one.get<double>()));
  return numbers;
}

}  // namespace

void check_version(const fs::path& file, const std::string& version, int newest) {
  for (int known = 1; known <= newest; ++known) {
    if (version == std::to_string(known)) return;
  }
  throw Error(fmt::format("{} has format version {}, and this mri-train reads up to version {}. Use a newer mri-train.",
                          file.string(), version, newest));
}

FitOptions read_run_options(const fs::path& run) {
  FitOptions options;
  apply_stored_config(read_file(run / "config.toml"), run / "config.toml", all_of(describe(options, target_choices())));
  return options;
}

DatasetRequest request_for(const FitOptions& options) {
  DatasetRequest request{.data = options.data,
                         .prepare = options.prepare,
                         .splits = {},
                         .cache = options.runtime.cache,
                         .threads = options.runtime.threads.value_or(0)};
  request.outcomes = outcome_readers(options.data);
  return request;
}

PrepareOptions probe_of(const PrepareOptions& options) {
  return {.size = 64,
          .spacing = {},
          .fit = Fit::scale,
          .slice_axis = options.slice_axis,
          .slice_plane = options.slice_plane,
          .intensity = {Intensity::Kind::percentile}};
}

fs::path model_folder(const fs::path& run, std::optional<int> fold) {
  return fold ? run / fmt::format("fold-{}", *fold) : run;
}

fs::path network_folder(const fs::path& run, int member) { return run / fmt::format("network-{}", member + 1); }

std::optional<RunRecord> read_record(const fs::path& run) {
  const fs::path file = run / "run.json";
  if (!fs::exists(file)) return std::nullopt;
  try {
    const auto json = nlohmann::ordered_json::parse(read_file(file));
    check_version(file, json.at("format_version").dump());
    RunRecord record{json.at("data").get<std::string>(),
                     json.at("asked"),
                     std::nullopt,
                     json.at("finished"),
                     json.at("first_weights"),
                     json.value("seen_scans", "[]"),
                     json.value("model", ""),
                     optional_numbers(json.value("thresholds", nlohmann::ordered_json()))};
    if (!json.contains("result")) return record;
    const nlohmann::ordered_json& result = json["result"];
    record.result = {result.at("models"), result.at("metric"), result.at("labels"), {}, result.at("caveats"), {}};
    record.result->chose_epoch = result.value("chose_epoch", record.asked["keep"] != "\"last\"");
    record.result->scores = optional_numbers(result.at("scores"));
    record.result->metrics = result.value("metrics", std::vector(record.result->labels.size(), record.result->metric));
    return record;
  } catch (const nlohmann::ordered_json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", file.string(), error.what()));
  }
}

void write_record(const fs::path& run, const RunRecord& record) {
  nlohmann::ordered_json json = {
      {"format_version", run_version}, {"data", record.data.string()},          {"asked", record.asked},
      {"finished", record.finished},   {"first_weights", record.first_weights}, {"seen_scans", record.seen_scans},
      {"model", record.model},         {"thresholds", record.thresholds}};
  if (const std::optional<FitResult>& result = record.result) {
    json["result"] = {{"models", result->models},  {"metric", result->metric},   {"labels", result->labels},
                      {"scores", result->scores},  {"caveats", result->caveats}, {"chose_epoch", result->chose_epoch},
                      {"metrics", result->metrics}};
  }
  write_file(run / "run.json", {json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace), "\n"});
}

std::optional<fs::path> run_around(const fs::path& path) {
  fs::path folder = fs::weakly_canonical(fs::absolute(path));
  if (!fs::is_directory(folder)) folder = folder.parent_path();
  if (!fs::exists(folder / "run.json") && folder.filename().string().starts_with("fold-"))
    folder = folder.parent_path();
  return fs::exists(folder / "run.json") ? std::optional(folder) : std::nullopt;
}

std::vector<fs::path> weight_files(const fs::path& run) {
  if (fs::is_regular_file(run)) return {run};
  const std::optional<RunRecord> record = read_record(run);
  if (fs::exists(run / "best.safetensors")) return {run / "best.safetensors"};
  if (!record || !record->result) {
    throw Error(fmt::format("{} has no best.safetensors, and is not a run whose folds have all finished.{}",
                            run.string(), record ? " Go on with `fit --resume`." : ""));
  }
  std::vector<fs::path> files;
  const std::vector<ModelResult>& models = record->result->models;
  files.reserve(models.size());
  for (const ModelResult& model : models)
    files.push_back(model_folder(run, models.size() > 1 ? std::optional(model.fold) : std::nullopt) /
                    "best.safetensors");
  return files;
}

void check_new_folder(const fs::path& folder, std::string_view option) {
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    throw Error(
        fmt::format("{} already exists and is not an empty folder. Choose another {}.", folder.string(), option));
}

}  // namespace mri
