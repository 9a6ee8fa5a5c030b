#pragma once

// The parts of the page, as data for its template. All text in them is plain: the template escapes it.

#include <nlohmann/json.hpp>

#include "mri/train/fit.h"
#include "mri/train/score.h"
#include "mri/train/segment.h"

namespace mri {

using Json = nlohmann::json;
using Cells = std::vector<std::string>;

inline Json table_of(const std::string& title, const Cells& head, const std::vector<Cells>& rows) {
  return {{"title", title}, {"head", head}, {"rows", rows}};
}

/// Tables of the exams, their labels and their stacks.
Json summarise_data(const Dataset& dataset);
/// A table of the AUC that depth, size and scanner alone reach on the exams of `predictions`, beside the model's.
Json score_shortcuts(const Dataset& dataset, const Predictions& predictions);

Json result_tables(const Predictions& predictions);
Json result_tables(const Segmentations& segmentations);
/// ROC, precision-recall and calibration.
Json result_plots(const Predictions& predictions);

/// From the lines of metrics.jsonl.
Json learning_plots(const std::vector<Json>& epochs, const FitResult& result);
Json time_spent(const std::vector<Json>& epochs);

/// Writes report.html and plots/.
void write_page(const std::filesystem::path& run, const Json& page);

}  // namespace mri
