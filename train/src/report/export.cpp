#include "train/src/report/export.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/internal/files.h"
#include "mri/train/predict.h"
#include "train/internal/run/layout.h"
#include "train/src/inference/scores.h"
#include "train/src/inference/thresholds.h"
#include "train/src/report/card.h"
#include "train/src/report/sections.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/run_tables.h"

namespace mri {
namespace {

// A user may have deleted what names patients.
bool has_its_tables(const std::filesystem::path& run, const FitOptions& options) {
  const auto [of_exams, of_masks] = table_names(options);
  return std::ranges::all_of(std::array{of_exams, of_masks, "splits.csv"},
                             [&](const char* name) { return name == nullptr || exists(run / name); });
}

StoredFile exported(const std::filesystem::path& run, Log& log) {
  const std::vector<StoredModel> models = read_models(run);
  const Manifest learned = manifest_of(models.front().options);
  std::vector<StoredCalibration> calibrations;
  calibrations.reserve(models.size());
  for (const StoredModel& model : models)
    calibrations.push_back(read_calibration(model.metadata, {.labels = learned.labels, .targets = learned.targets}));
  StoredFile all =
      export_models(run, thresholds_for(run, calibrations, learned.labels, {}, models.front().metadata, log));
  Json record = record_of(run);
  if (const std::string methods = methods_of(run); !methods.empty()) record["methods"] = methods;
  all.metadata[record_key] = record.dump(-1, ' ', false, Json::error_handler_t::replace);

  const std::string& centring = models.front().options.prepare.crop_to;
  if (centring.empty() || centring == "mask") return all;
  if (is_regular_file(run)) all.tensors.insert(read_stored(run).tensors.extract(centring_tensor));
  if (all.tensors.contains(centring_tensor)) return all;
  if (!std::filesystem::exists(centring))
    throw Error(fmt::format(
        "{} centres this run's scans, and is not there any more. Put it back, so that the export can hold it.",
        centring));
  const auto bytes = std::make_shared<std::string>(format_stored(exported(centring, log)));
  all.tensors[centring_tensor] = {"U8", {std::ssize(*bytes)}, *bytes, bytes};
  return all;
}

}  // namespace

std::string methods_of(const std::filesystem::path& run) {
  const std::optional<RunRecord> record = is_directory(run) ? read_record(run) : std::nullopt;
  if (!record) return record_of(run).value("methods", "");
  if (!record->result || !exists(run / "config.toml") || !has_its_tables(run, read_run_options(run))) return "";
  const FitOptions options = read_run_options(run);
  FitResult result = *record->result;
  const RunTables tables = score_run(run, options, result);
  // A fold may be named after a hospital or a patient.
  std::vector<Exam> exams = read_exam_list(run / "splits.csv");
  for (Exam& exam : exams) {
    exam.fold.reset();
    exam.fold_name.clear();
  }
  return describe_methods(options, read_description(record->model, run / "run.json"), result, exams, tables);
}

void export_run(const std::filesystem::path& run, const std::filesystem::path& file, Log& log) {
  if (exists(file)) throw Error(fmt::format("{} exists. Choose another --out.", file.string()));
  const StoredFile contents = exported(run, log);
  make_folder(file.parent_path());
  write_stored(file, contents);
}

}  // namespace mri
