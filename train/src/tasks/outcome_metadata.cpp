#include "train/src/tasks/outcome_metadata.h"

#include <nlohmann/json.hpp>

namespace mri {

std::map<std::string, std::string> format_constants(const std::vector<Numbers>& constants) {
  return {{"outcomes", nlohmann::json(constants).dump()}};
}

std::vector<Numbers> read_constants(const std::map<std::string, std::string>& metadata, size_t outcomes) {
  if (outcomes == 0) return {};
  try {
    std::vector<Numbers> constants =
        nlohmann::json::parse(metadata.contains("outcomes") ? metadata.at("outcomes") : "");
    if (constants.size() == outcomes) return constants;
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): the same fault as a wrong count
  }
  throw Error("The outcomes' constants in the weights' metadata are damaged.");
}

}  // namespace mri
