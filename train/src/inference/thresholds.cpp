#include "train/src/inference/thresholds.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/statistics/scored_table.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

std::vector<std::optional<double>> thresholds_for(const fs::path& run, const std::vector<StoredCalibration>& models,
                                                  const std::vector<std::string>& labels,
                                                  const ThresholdOptions& options, const Metadata& metadata, Log& log) {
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

}  // namespace mri
