#pragma once

// The parts of the page, as data for its template. All text in them is plain: the template escapes it.

#include <nlohmann/json.hpp>

#include "mri/train/fit.h"
#include "mri/train/segment.h"
#include "train/src/run/added_value.h"
#include "train/src/statistics/scored_table.h"

namespace mri {

using Json = nlohmann::json;
using Cells = std::vector<std::string>;

/// Follows the kappa of grades.
inline constexpr const char* quadratic_suffix = ", quadratic";

/// `file` is its name in tables/, without .csv.
inline Json table_of(const std::string& file, const std::string& title, const Cells& head,
                     const std::vector<Cells>& rows) {
  return {{"file", file}, {"title", title}, {"head", head}, {"rows", rows}};
}

/// Tables of the cohort and of its stacks.
Json summarise_data(const Dataset& dataset);
/// A table of the AUC that depth, size, scanner and missing series alone reach on the exams of `predictions`, beside
/// the model's.
Json score_baselines(const Dataset& dataset, const Predictions& predictions);

Json result_tables(const ScoredTable& table, const FitResult& result);
/// `prefix` begins the names of their files.
Json result_tables(const Segmentations& segmentations, const FitResult& result, const std::string& prefix);
Json added_value_table(const AddedValue& added);
/// No table if the run has no simple models.
Json simple_model_tables(const std::filesystem::path& run);
/// ROC, precision-recall and calibration.
Json result_plots(const ScoredTable& table);

/// `exams` are all that the run listed. `predictions` is null for a segmentation.
std::string describe_methods(const FitOptions& options, const FitResult& result, const std::vector<Exam>& exams,
                             const Predictions* predictions, const std::string& versions);

/// From the lines of metrics.jsonl.
Json learning_plots(const std::vector<Json>& epochs, const FitResult& result);
Json time_spent(const std::filesystem::path& run, const std::vector<Json>& epochs);

/// Writes report.html, plots/ and tables/.
void write_page(const std::filesystem::path& run, const Json& page);

}  // namespace mri
