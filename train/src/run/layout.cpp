#include "train/internal/run/layout.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "train/src/run/candidate_json.h"
#include "train/src/run/migrations.h"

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

FitOptions read_run_options(const fs::path& run) {
  FitOptions options;
  const Options described = all_of(describe(options, target_choices()));
  const fs::path file = run / "config.toml";
  migrate_config(described, apply_config(read_file(file), file, described).version.value_or(1));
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
    auto json = nlohmann::ordered_json::parse(read_file(file));
    migrate_record(json, run);
    RunRecord record{json.at("data").get<std::string>(),
                     json.at("asked"),
                     std::nullopt,
                     json.at("finished"),
                     json.at("first_weights"),
                     json.at("seen_scans"),
                     json.at("model"),
                     optional_numbers(json.at("thresholds")),
                     json.value("first_release", false)};
    if (!json.contains("result")) return record;
    const nlohmann::ordered_json& result = json["result"];
    record.result = {.models = result.at("models"),
                     .labels = result.at("labels"),
                     .metrics = result.at("metrics"),
                     .scores = optional_numbers(result.at("scores")),
                     .caveats = result.at("caveats"),
                     .candidates = nlohmann::json(json.at("candidates")),
                     .chose_epoch = result.at("chose_epoch")};
    return record;
  } catch (const nlohmann::ordered_json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", file.string(), error.what()));
  }
}

void write_record(const fs::path& run, const RunRecord& record) {
  nlohmann::ordered_json json = {
      {"format_version", run_version},
      {"data", record.data.string()},
      {"asked", record.asked},
      {"finished", record.finished},
      {"first_weights", record.first_weights},
      {"seen_scans", record.seen_scans},
      {"model", record.model},
      {"thresholds", record.thresholds},
      {"candidates", nlohmann::json(record.result ? record.result->candidates : std::vector<CandidateResult>())}};
  if (record.of_first_release) json["first_release"] = true;
  if (const std::optional<FitResult>& result = record.result) {
    json["result"] = {{"models", result->models},   {"metric", result->metrics.at(0)},
                      {"labels", result->labels},   {"scores", result->scores},
                      {"caveats", result->caveats}, {"chose_epoch", result->chose_epoch},
                      {"metrics", result->metrics}};
  }
  write_file(run / "run.json", {json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace), "\n"});
}

std::optional<fs::path> run_around(const fs::path& path) {
  std::error_code in_no_folder;  // as a MemoryFile is
  fs::path folder = fs::weakly_canonical(fs::absolute(path), in_no_folder);
  if (in_no_folder) return std::nullopt;
  if (!fs::is_directory(folder)) folder = folder.parent_path();
  if (!fs::exists(folder / "run.json") && folder.filename().string().starts_with("fold-"))
    folder = folder.parent_path();
  return fs::exists(folder / "run.json") ? std::optional(folder) : std::nullopt;
}

std::string name_of_model(const fs::path& run) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(run));
  if (fs::is_directory(whole)) return whole.filename();
  const bool is_in_run = whole.stem() == "best" || whole.stem() == "last";
  return is_in_run ? whole.parent_path().filename() / whole.stem() : whole.stem();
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
