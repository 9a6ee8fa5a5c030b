#include "mri/train/predict.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/internal/files.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/internal/statistics/predictions.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/inference/inference.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/conformal.h"
#include "train/src/tasks/calibration_metadata.h"
#include "train/src/tasks/outcome_metadata.h"
#include "train/src/tasks/outcomes.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// [models, exams, outputs] on the host, and the exams in that order.
std::pair<at::Tensor, std::vector<int>> all_logits(const Inference& inference, Log& log) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> parts;
  std::vector<int> order;
  for_each_batch(inference.dataset, inference.exams, inference.evaluation, "Predicting", log, [&](const Batch& batch) {
    std::vector<at::Tensor> logits;
    logits.reserve(inference.models.size());
    for (const SavedModel& saved : inference.models)
      logits.push_back(saved.model->forward(batch).narrow(0, 0, std::ssize(batch.exams)));
    parts.push_back(at::stack(logits));
    order.insert(order.end(), batch.exams.begin(), batch.exams.end());
  });
  return {at::cat(parts, 1).cpu().to(at::kDouble), order};
}

// The run's validation exams, each with the probabilities that its own model gives it now.
Predictions validation_of(const fs::path& run, const std::vector<StoredCalibration>& models,
                          const std::vector<std::string>& labels) {
  const bool kept = fs::is_directory(run) || run.filename() == "best.safetensors";
  const fs::path file = (fs::is_directory(run) ? run : run.parent_path()) / "predictions.csv";
  if (!kept || !fs::exists(file)) {
    throw Error(fmt::format(
        "Choosing a threshold needs the validation exams' predictions.csv, which {} does not come with. Give the run "
        "folder, or a --threshold.",
        run.string()));
  }
  Predictions validation = read_results(file);
  const auto folds = rows_by_fold(validation);
  if (folds.size() != models.size() || validation.labels.size() != labels.size())
    throw Error(fmt::format("{} has other folds or labels than the weights beside it.", file.string()));
  auto model = models.begin();
  for (const auto& [fold, rows] : folds) {
    for (const int row : rows)
      validation.probabilities[row] = model->calibration.probabilities_of(validation.logits[row]);
    ++model;
  }
  return validation;
}

// For folds whose predictions.csv is gone.
std::vector<std::optional<double>> recorded_thresholds(const fs::path& run,
                                                       const std::vector<StoredCalibration>& models, Log& log) {
  std::vector<std::optional<double>> thresholds = read_record(run).value().thresholds;
  if (thresholds.size() == models.front().thresholds.size()) return thresholds;
  log.warn(fmt::format("{} has no predictions.csv, so each threshold is the mean of its folds'.", run.string()));
  thresholds.assign(models.front().thresholds.size(), 0);
  for (size_t label = 0; label < thresholds.size(); ++label) {
    for (const StoredCalibration& model : models) {
      const std::optional<double> own = model.thresholds[label];
      thresholds[label] = own && thresholds[label]
                              ? std::optional(*thresholds[label] + *own / static_cast<double>(models.size()))
                              : std::nullopt;
    }
  }
  return thresholds;
}

std::vector<std::optional<double>> exported_thresholds(const std::string& text, size_t labels) {
  const auto list = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!list.is_array() || list.size() != labels) throw Error("The thresholds in the weights' metadata are damaged.");
  std::vector<std::optional<double>> thresholds;
  for (const nlohmann::json& one : list)
    thresholds.push_back(one.is_number() ? std::optional(one.get<double>()) : std::nullopt);
  return thresholds;
}

// One model's weights hold its thresholds. Those of several, and those that the user asks for, are chosen here.
std::vector<std::optional<double>> thresholds_for(const fs::path& run, const std::vector<StoredCalibration>& models,
                                                  const std::vector<std::string>& labels,
                                                  const ThresholdOptions& options,
                                                  const std::map<std::string, std::string>& metadata, Log& log) {
  const auto rules = parse_rules(options, labels);
  const bool exported = metadata.contains(thresholds_key);
  const bool from_record = exported || (models.size() > 1 && !fs::exists(run / "predictions.csv"));
  std::vector<std::optional<double>> thresholds = exported
                                                      ? exported_thresholds(metadata.at(thresholds_key), labels.size())
                                                  : from_record ? recorded_thresholds(run, models, log)
                                                                : models.front().thresholds;
  std::optional<Predictions> validation;
  for (size_t label = 0; label < labels.size(); ++label) {
    const auto has_one = [&](const StoredCalibration& model) { return model.thresholds[label].has_value(); };
    // A class has none unless the run was given a rule for it.
    const bool needs_one = !models.front().calibration.is_class(label) || std::ranges::any_of(models, has_one);
    if (rules[label] && rules[label]->kind == ThresholdRule::Kind::fixed) {
      thresholds[label] = rules[label]->value;
    } else if (rules[label] || (models.size() > 1 && !from_record && needs_one)) {
      if (!validation) set_rules(validation.emplace(validation_of(run, models, labels)), options);
      thresholds[label] = threshold_on(*validation, validation->probabilities, every_row(*validation), label);
    }
  }
  return thresholds;
}

// Adds one of `models` to their mean.
void add_outcomes(const std::vector<Numbers>& own, size_t models, std::vector<Numbers>& mean) {
  mean.resize(own.size());
  for (size_t outcome = 0; outcome < own.size(); ++outcome) {
    mean[outcome].resize(own[outcome].size());
    for (size_t part = 0; part < own[outcome].size(); ++part)
      mean[outcome][part] += own[outcome][part] / static_cast<double>(models);
  }
}

Predictions predict_with(const Inference& inference, const fs::path& run, const ThresholdOptions& thresholds,
                         Log& log) {
  if (inference.trained().data.segment)
    throw Error(fmt::format("{} segments, so it gives masks and no probabilities.", run.string()));
  const Manifest& manifest = inference.dataset.manifest;
  const size_t labels = manifest.labels.size();
  const size_t models = inference.models.size();
  const std::vector zeros(manifest.exams.size(), std::vector<double>(labels));
  Predictions predictions{manifest.labels,   manifest.exams,   zeros, zeros,           manifest.groups,  {},
                          inference.caveats, manifest.targets, {},    inference.notes, manifest.outcomes};
  if (!manifest.outcomes.empty()) predictions.predicted.resize(manifest.exams.size());
  check_group_names(manifest);
  for (Exam& exam : predictions.exams) exam.fold = models == 1 ? std::optional(0) : std::nullopt;
  std::vector<StoredCalibration> calibrations;
  calibrations.reserve(models);
  for (const SavedModel& saved : inference.models)
    calibrations.push_back(read_calibration(saved.metadata, predictions));
  predictions.thresholds =
      thresholds_for(run, calibrations, manifest.labels, thresholds, inference.models.front().metadata, log);

  const auto [logits, order] = all_logits(inference, log);
  const double* row = logits.const_data_ptr<double>();
  std::vector<Numbers> errors(manifest.outcomes.size());
  for (size_t model = 0; model < models; ++model) {
    const auto [constants, own_errors] = read_outcomes(inference.models[model].metadata, manifest.outcomes.size());
    for (size_t outcome = 0; outcome < errors.size(); ++outcome)
      std::ranges::copy(own_errors[outcome], std::back_inserter(errors[outcome]));
    for (const int exam : order) {
      Numbers own(row, row + logits.size(2));
      row += own.size();
      if (!std::ranges::all_of(own, [](double logit) { return std::isfinite(logit); }))
        throw Error(fmt::format("The logit of exam {} is not finite. Try --precision fp32.", manifest.exams[exam].id));
      if (!constants.empty())
        add_outcomes(decode_outcomes(manifest, own, constants), models, predictions.predicted[exam]);
      own.resize(labels);
      const Numbers probabilities = calibrations[model].calibration.probabilities_of(own);
      for (size_t label = 0; label < labels; ++label) {
        predictions.logits[exam][label] += own[label] / static_cast<double>(models);
        predictions.probabilities[exam][label] += probabilities[label] / static_cast<double>(models);
      }
    }
  }
  add_intervals(predictions, std::move(errors));
  for (const std::string& gap : explain_empty_cells(predictions)) log.warn(gap);
  return predictions;
}

}  // namespace

Predictions predict(const fs::path& run, const fs::path& data, PredictOptions options, Log& log) {
  const ThresholdOptions thresholds = options.thresholds;
  return with_plain_errors(
      [&] { return predict_with(Inference(run, data, std::move(options), log), run, thresholds, log); });
}

void export_run(const fs::path& run, const fs::path& file, Log& log) {
  if (fs::exists(file)) throw Error(fmt::format("{} exists. Choose another --out.", file.string()));
  with_plain_errors([&] {
    const std::vector<Safetensors> models = read_models(run);
    const FitOptions options = read_model_metadata(models.front().metadata, run).options;
    Predictions table{.labels = {},
                      .targets = options.data.segment ? std::vector<Target>() : declared_targets(options.data)};
    table.labels = labels_of(table.targets);
    std::vector<StoredCalibration> calibrations;
    calibrations.reserve(models.size());
    for (const Safetensors& model : models) calibrations.push_back(read_calibration(model.metadata, table));
    make_folder(file.parent_path());
    export_models(run, thresholds_for(run, calibrations, table.labels, {}, models.front().metadata, log), file);
    if (const std::string& centring = options.prepare.crop_to; !centring.empty() && centring != "mask")
      log.warn(fmt::format(
          "The file still needs {}, which centres its scans. Export that too, and pass it as --crop-to.", centring));
  });
}

}  // namespace mri
