#pragma once

// As run.json and checkpoints hold a candidate's result.

#include <nlohmann/json.hpp>

#include "mri/train/fit.h"

namespace mri {

inline void to_json(nlohmann::json& json, const CandidateResult& result) {
  json = {{"name", result.name}, {"seconds", result.seconds}, {"score", result.score}, {"weight", result.weight}};
}

inline void from_json(const nlohmann::json& json, CandidateResult& result) {
  result = {json.at("name"), json.at("seconds"), {}, json.at("weight")};
  if (json.at("score").is_number()) result.score = json["score"].get<double>();
}

}  // namespace mri
