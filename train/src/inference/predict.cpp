// The public functions that make one call of a Predictor, and exporting.

#include "mri/train/predict.h"

#include <fmt/format.h>

#include "base/internal/files.h"
#include "mri/train/predictor.h"
#include "train/src/inference/scores.h"
#include "train/src/inference/thresholds.h"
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

void export_run(const fs::path& run, const fs::path& file, Log& log) {
  if (fs::exists(file)) throw Error(fmt::format("{} exists. Choose another --out.", file.string()));
  const std::vector<StoredModel> models = read_models(run);
  const Manifest learned = manifest_of(models.front().options);
  std::vector<StoredCalibration> calibrations;
  calibrations.reserve(models.size());
  for (const StoredModel& model : models)
    calibrations.push_back(read_calibration(model.metadata, {.labels = learned.labels, .targets = learned.targets}));
  make_folder(file.parent_path());
  export_models(run, thresholds_for(run, calibrations, learned.labels, {}, models.front().metadata, log), file);
  if (const std::string& centring = models.front().options.prepare.crop_to; !centring.empty() && centring != "mask")
    log.warn(fmt::format("The file still needs {}, which centres its scans. Export that too, and pass it as --crop-to.",
                         centring));
}

}  // namespace mri
