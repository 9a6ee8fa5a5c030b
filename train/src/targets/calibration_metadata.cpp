#include "train/src/targets/calibration_metadata.h"

#include <nlohmann/json.hpp>

#include "mri/base/error.h"

namespace mri {

std::map<std::string, std::string> format_calibration(const StoredCalibration& stored) {
  nlohmann::json labels = nlohmann::json::array();
  for (size_t label = 0; label < stored.thresholds.size(); ++label) {
    const Line& line = stored.calibration.lines[label];
    // Under its own name, so that a reader who knows no softmax stops instead of misreading it.
    labels.push_back({{stored.calibration.is_class(label) ? "softmax_slope" : "slope", line.slope},
                      {"intercept", line.intercept},
                      {"threshold", stored.thresholds[label]}});
  }
  return {{"calibration", labels.dump()}};
}

StoredCalibration read_calibration(const std::map<std::string, std::string>& metadata, const Predictions& table) {
  const size_t labels = table.labels.size();
  StoredCalibration stored{{std::vector<Line>(labels), class_labels_of(table), false},
                           std::vector<std::optional<double>>(labels)};
  if (!metadata.contains("calibration")) return stored;
  try {
    const auto entries = nlohmann::json::parse(metadata.at("calibration"));
    for (size_t label = 0; label < labels; ++label) {
      const nlohmann::json& entry = entries.at(label);
      const bool joint = entry.contains("softmax_slope");
      stored.calibration.joint |= joint;
      stored.calibration.lines[label] = {entry.at(joint ? "softmax_slope" : "slope"), entry.at("intercept")};
      if (!entry.at("threshold").is_null()) stored.thresholds[label] = entry["threshold"].get<double>();
    }
  } catch (const nlohmann::json::exception&) {
    throw Error("The calibration in the weights' metadata is damaged.");
  }
  return stored;
}

}  // namespace mri
