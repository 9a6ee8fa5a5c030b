// The public functions that make one call of a Predictor.

#include "mri/train/predict.h"

#include <fmt/format.h>

#include "mri/train/predictor.h"
#include "train/internal/run/model_metadata.h"
#include "train/src/targets/targets.h"

namespace mri {

namespace fs = std::filesystem;

Predictions predict(const fs::path& run, const fs::path& data, const PredictOptions& options, Log& log) {
  Predictor predictor(run, options, log);
  if (!predictor.gives_scores())
    throw Error(fmt::format("{} segments, so it gives masks and no probabilities.", run.string()));
  return predictor.predict(data).scores;
}

Segmentations segment(const fs::path& run, const fs::path& data, const fs::path& out, const PredictOptions& options,
                      Log& log) {
  return Predictor(run, options, log)
      .predict(data, {.scores = false, .mask_figures = true, .mask_folder = out})
      .mask_figures;
}

void explain(const fs::path& run, const fs::path& data, const fs::path& out, const PredictOptions& options, Log& log) {
  Predictor(run, options, log).predict(data, {.scores = false, .explanation_folder = out});
}

void score_slices(const fs::path& run, const fs::path& data, const fs::path& out, const PredictOptions& options,
                  Log& log) {
  Predictor(run, options, log).predict(data, {.scores = false, .slice_scores_file = out});
}

bool is_segmentation(const fs::path& run) { return table_names(read_model_header(run).options).of_exams == nullptr; }

}  // namespace mri
