#pragma once

// The parts of a report that need a run.

#include "train/src/pages/page.h"
#include "train/src/targets/targets.h"

namespace mri {

/// A table of the AUC that depth, size, scanner and missing series alone reach on the exams of `predictions`, beside
/// the model's.
Json score_baselines(const Dataset& dataset, const Predictions& predictions);

/// The model beside its covariates, simple models and those `baselines`, and taken apart into its candidates.
Section comparisons_section(const std::filesystem::path& run, const FitOptions& options, const FitResult& result,
                            const Json& baselines);

/// How the model was made. `exams` are all that the run listed.
std::string describe_methods(const FitOptions& options, const ModelDescription& model, const FitResult& result,
                             const std::vector<Exam>& exams, const RunTables& tables);

/// From the lines of metrics.jsonl.
Section learning_section(const std::vector<Json>& epochs, const FitResult& result, bool blends);
Section time_section(const std::filesystem::path& run, const std::vector<Json>& epochs);

}  // namespace mri
