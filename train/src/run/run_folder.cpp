#include "train/src/run/run_folder.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "mri/volumes/error.h"
#include "train/src/options.h"
#include "volumes/src/support/config.h"
#include "volumes/src/support/files.h"
#include "volumes/src/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_used(const fs::path& folder) {
  throw Error(fmt::format("{} already exists and is not an empty folder. A run never overwrites: choose another --out.",
                          folder.string()));
}

// Exclusively, so that of two runs started together only one gets the folder.
void claim(const fs::path& folder, const fs::path& marker) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) throw Error(fmt::format("Cannot create {}: {}.", folder.string(), failure.message()));
  if (std::FILE* file = std::fopen(marker.c_str(), "wx")) {
    std::fclose(file);
    return;
  }
  if (errno == EEXIST) refuse_used(folder);
  throw Error(fmt::format("Cannot write {}: {}.", marker.string(), std::generic_category().message(errno)));
}

std::string exams_table(const Dataset& dataset) {
  constexpr std::array<std::string_view, 4> split_names = {"", "train", "valid", "test"};
  std::string table = "id,patient,split\n";
  for (const Exam& exam : dataset.manifest.exams) {
    table += fmt::format("{},{},{}\n", csv_cell(exam.id), csv_cell(exam.patient),
                         split_names.at(static_cast<size_t>(exam.split)));
  }
  return table;
}

std::string skipped_table(const Dataset& dataset) {
  std::string table = "id,reason\n";
  for (const SkippedExam& exam : dataset.skipped)
    table += fmt::format("{},{}\n", csv_cell(exam.id), csv_cell(exam.reason));
  return table;
}

nlohmann::ordered_json by_label(const std::vector<std::string>& labels,
                                const std::vector<std::optional<double>>& values) {
  nlohmann::ordered_json object;
  for (size_t i = 0; i < labels.size(); ++i) object[labels[i]] = values[i];
  return object;
}

}  // namespace

void RunFolder::check_unused(const fs::path& folder) {
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) refuse_used(folder);
}

RunFolder::RunFolder(fs::path folder, const fs::path& data, FitOptions options, const Dataset& dataset)
    : folder_(std::move(folder)), labels_(dataset.manifest.labels) {
  check_unused(folder_);
  claim(folder_, folder_ / "metrics.jsonl");
  std::string config =
      "# Every option of this run, as resolved. `mri-train fit DATA --config FILE --out RUN` repeats it.\n";
  for (const OptionGroup& group : describe(options))
    config += fmt::format("\n# {}\n{}", group.title, format_config(group.options));
  write_file(folder_ / "config.toml", {config});
  const nlohmann::ordered_json run = {{"format_version", 1}, {"data", fs::absolute(data).lexically_normal().string()}};
  write_file(folder_ / "run.json", {run.dump(2, ' ', false, nlohmann::json::error_handler_t::replace), "\n"});
  write_file(folder_ / "splits.csv", {exams_table(dataset)});
  if (!dataset.skipped.empty()) write_file(folder_ / "skipped.csv", {skipped_table(dataset)});
}

void RunFolder::save(Safetensors weights, std::optional<Predictions> predictions) {
  wait();
  saving_ = std::async(std::launch::async, [folder = folder_, weights = std::move(weights),
                                            predictions = std::move(predictions)]() mutable {
    // One thread, or a second pool would fight the step's for the cores. libtorch sets its own count on first use.
    at::internal::lazy_init_num_threads();
    omp_set_num_threads(1);
    for (auto& [name, tensor] : weights.tensors) tensor = tensor.cpu().contiguous();
    write_safetensors(folder / "last.safetensors", weights);
    if (predictions) {
      write_safetensors(folder / "best.safetensors", weights);
      write_predictions(folder / "predictions.csv", *predictions);
    }
    weights.tensors.clear();
  });
}

void RunFolder::wait() {
  if (saving_.valid()) saving_.get();
}

void RunFolder::add_metrics(const EpochFigures& figures) {
  const PassFigures& train = figures.train;
  const PassFigures& valid = figures.valid;
  const nlohmann::ordered_json line = {
      {"epoch", figures.epoch},
      {"lr", figures.rate},
      {"train_loss", train.loss},
      {"valid_loss", valid.loss},
      {"train_auc", by_label(labels_, train.auc)},
      {"valid_auc", by_label(labels_, valid.auc)},
      {"train_seconds", train.seconds},
      {"valid_seconds", valid.seconds},
      {"epoch_seconds", figures.seconds},
      {"data_wait_seconds", train.seconds_waited + valid.seconds_waited},
      {"padding_fraction", 1 - static_cast<double>(train.real_slices) / static_cast<double>(train.batch_slices)},
      {"train_slices_per_second", static_cast<double>(train.real_slices) / train.seconds},
  };
  const fs::path file = folder_ / "metrics.jsonl";
  std::ofstream out(file, std::ios::app);
  if (!(out << line.dump() + "\n" << std::flush)) {
    throw Error(fmt::format("Cannot write {}: {}.", file.string(), std::generic_category().message(errno)));
  }
}

std::vector<fs::path> RunFolder::files() const {
  std::vector<fs::path> files(fs::directory_iterator(folder_), fs::directory_iterator{});
  std::ranges::sort(files);
  return files;
}

std::optional<DataOptions> layout_used_for(const fs::path& folder, const fs::path& data) {
  const fs::path record = folder / "run.json";
  const fs::path config = folder / "config.toml";
  if (!fs::exists(record) || !fs::exists(config)) return std::nullopt;
  const auto run = nlohmann::json::parse(read_file(record), nullptr, /*allow_exceptions=*/false);
  if (!run.contains("data") || !run["data"].is_string())
    throw Error(fmt::format("{} is damaged: it names no data.", record.string()));
  std::error_code missing;
  if (!fs::equivalent(run["data"].get<std::string>(), data, missing)) return std::nullopt;
  FitOptions options;
  apply_config(read_file(config), config, all_of(describe(options)));
  return options.data;
}

}  // namespace mri
