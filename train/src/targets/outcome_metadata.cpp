#include "train/internal/targets/outcome_metadata.h"

#include <nlohmann/json.hpp>

namespace mri {

std::map<std::string, std::string> format_outcomes(const StoredOutcomes& stored) {
  return {{"outcomes", nlohmann::json(stored.constants).dump()},
          {"outcome_errors", nlohmann::json(stored.errors).dump()}};
}

StoredOutcomes read_outcomes(const std::map<std::string, std::string>& metadata, size_t outcomes) {
  if (outcomes == 0) return {};
  const auto read = [&](const std::string& key) {
    try {
      std::vector<Numbers> numbers = nlohmann::json::parse(metadata.contains(key) ? metadata.at(key) : "");
      if (numbers.size() == outcomes) return numbers;
    } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): the same fault as a wrong count
    }
    throw Error("What the weights' metadata says of their outcomes is missing or damaged.");
  };
  return {read("outcomes"), read("outcome_errors")};
}

}  // namespace mri
