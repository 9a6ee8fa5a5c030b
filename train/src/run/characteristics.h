#pragma once

// What a cohort is like, as means and shares. They name no exam, so weights may hold them.

#include "mri/volumes/dataset.h"

namespace mri {

/// Of a weight file's metadata. Older weights lack it.
inline constexpr const char* training_cohort_key = "training_cohort";

struct Characteristic {
  std::string name;
  bool is_share;
  double mean, deviation;
};

/// Labels, outcomes, covariates, age and sex, scanners, and each series' geometry. What no exam has is left out.
std::vector<Characteristic> characterise(const Dataset& dataset, const std::vector<int>& exams);

std::string format_characteristics(const std::vector<Characteristic>& all);
/// Throws an Error if the text is damaged.
std::vector<Characteristic> read_characteristics(const std::string& json);

}  // namespace mri
