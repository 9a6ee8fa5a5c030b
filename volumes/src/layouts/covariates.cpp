#include "volumes/internal/layouts/covariates.h"

#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

std::vector<Covariate> declared_covariates(const DataOptions& options) {
  std::vector<Covariate> covariates;
  covariates.reserve(options.covariates.size());
  for (const std::string& name : options.covariates) covariates.push_back({name});
  Covariate* current = nullptr;
  for (std::string_view word : options.categories) {
    for (Covariate& covariate : covariates) {
      const size_t length = covariate.name.size() + 1;
      if (name_key(word.substr(0, length)) != name_key(covariate.name + ":")) continue;
      current = &covariate;
      word.remove_prefix(length);
      break;
    }
    if (current == nullptr)
      throw Error("--categories must begin with one of --covariates, as in --categories site:1,2,3.");
    current->categories.emplace_back(trimmed(word));
  }
  return covariates;
}

void declare_covariates(const std::vector<Covariate>& covariates, DataOptions& options) {
  options.covariates.clear();
  options.categories.clear();
  for (const auto& [name, categories] : covariates) {
    options.covariates.push_back(name);
    for (const std::string& category : categories) options.categories.push_back(fmt::format("{}:{}", name, category));
  }
}

std::vector<float> covariate_inputs(const std::vector<Covariate>& covariates, const Exam& exam) {
  std::vector<float> inputs;
  for (size_t index = 0; index < covariates.size(); ++index) {
    const auto value = static_cast<float>(exam.covariates.at(index));
    const size_t categories = covariates[index].categories.size();
    if (categories == 0) inputs.push_back(value);
    for (size_t place = 0; place < categories; ++place)
      inputs.push_back(std::isnan(value) ? NAN : static_cast<float>(value == static_cast<float>(place)));
    inputs.push_back(std::isnan(value) ? 1 : 0);
  }
  return inputs;
}

int64_t count_covariate_inputs(const std::vector<Covariate>& covariates) {
  int64_t count = 0;
  for (const Covariate& covariate : covariates) count += std::max<int64_t>(1, std::ssize(covariate.categories)) + 1;
  return count;
}

}  // namespace mri
