#pragma once

// The parts of the page, as data for its template. All text in them is plain: the template escapes it.

#include "train/src/run/added_value.h"
#include "train/src/targets/targets.h"

namespace mri {

/// Tables of the cohort and of its stacks.
Json summarise_data(const Dataset& dataset);
/// A table of the AUC that depth, size, scanner and missing series alone reach on the exams of `predictions`, beside
/// the model's.
Json score_baselines(const Dataset& dataset, const Predictions& predictions);

Json added_value_table(const AddedValue& added);
/// No table if the run has no simple models.
Json simple_model_tables(const std::filesystem::path& run);
/// No table unless it has several.
Json candidate_tables(const FitResult& result);

/// `exams` are all that the run listed.
std::string describe_methods(const FitOptions& options, const ModelDescription& model, const FitResult& result,
                             const std::vector<Exam>& exams, const RunTables& tables, const std::string& versions);

/// From the lines of metrics.jsonl.
Json learning_plots(const std::vector<Json>& epochs, const FitResult& result);
Json time_spent(const std::filesystem::path& run, const std::vector<Json>& epochs);

/// Writes report.html, plots/ and tables/.
void write_page(const std::filesystem::path& run, const Json& page);

}  // namespace mri
