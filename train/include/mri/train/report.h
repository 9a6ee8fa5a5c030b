#pragma once

// Reports for exams other than a run's own. Each writes report.html, plots/ and tables/ into the new folder `out`.

#include "mri/train/predictor.h"
#include "mri/train/ranking.h"

namespace mri {

/// For a table from any tool. `rankings` are as rank_models() gives them. Needs no libtorch.
std::filesystem::path write_report(const std::filesystem::path& out, const NamedTable<Predictions>& model,
                                   const Rankings& rankings = {});
std::filesystem::path write_report(const std::filesystem::path& out, const NamedTable<Segmentations>& model,
                                   const Rankings& rankings = {});

/// Predicts labelled exams, with their masks if the run gives any. `out` also gets the predictions.
Predicted evaluate(const std::filesystem::path& run, const std::filesystem::path& data,
                   const std::filesystem::path& out, const PredictOptions& options, Log& log);

}  // namespace mri
