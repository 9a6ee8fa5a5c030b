#include "mri/train/predict.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/src/inference.h"
#include "train/src/task/classification.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// [models, exams, labels] on the host, and the exams in that order.
std::pair<at::Tensor, std::vector<int>> all_logits(const Inference& inference, Log& log) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> parts;
  std::vector<int> order;
  for_each_batch(inference.dataset, inference.exams, inference.evaluation, "Predicting", log, [&](const Batch& batch) {
    std::vector<at::Tensor> logits;
    logits.reserve(inference.models.size());
    for (const SavedModel& saved : inference.models)
      logits.push_back(saved.model->forward(batch).narrow(0, 0, std::ssize(batch.exams)));
    parts.push_back(at::stack(logits));
    order.insert(order.end(), batch.exams.begin(), batch.exams.end());
  });
  return {at::cat(parts, 1).cpu().to(at::kDouble), order};
}

Predictions predict_with(const Inference& inference, const fs::path& run, Log& log) {
  if (inference.trained().data.segment)
    throw Error(fmt::format("{} segments, so it gives masks and no probabilities.", run.string()));
  const Manifest& manifest = inference.dataset.manifest;
  const size_t labels = manifest.labels.size();
  const size_t models = inference.models.size();
  const std::vector zeros(manifest.exams.size(), std::vector<double>(labels));
  Predictions predictions{manifest.labels, manifest.exams, zeros, zeros, manifest.groups, {}, inference.caveats};
  for (Exam& exam : predictions.exams) exam.fold = models == 1 ? std::optional(0) : std::nullopt;

  const auto [logits, order] = all_logits(inference, log);
  const double* row = logits.const_data_ptr<double>();
  for (const SavedModel& saved : inference.models) {
    const Calibration calibration = read_calibration(saved.metadata, labels);
    predictions.thresholds = calibration.thresholds;
    for (const int exam : order) {
      const std::vector<double> own(row, row + labels);
      row += labels;
      const std::vector<double> probabilities = probabilities_of(own, calibration.lines, manifest.targets);
      for (size_t label = 0; label < labels; ++label) {
        if (!std::isfinite(own[label]))
          throw Error(
              fmt::format("The logit of exam {} is not finite. Try --precision fp32.", manifest.exams[exam].id));
        predictions.logits[exam][label] += own[label] / static_cast<double>(models);
        predictions.probabilities[exam][label] += probabilities[label] / static_cast<double>(models);
      }
    }
  }
  if (models > 1) predictions.thresholds = choose_thresholds(read_predictions(run / "predictions.csv"));
  return predictions;
}

}  // namespace

Predictions predict(const fs::path& run, const fs::path& data, PredictOptions options, Log& log) {
  return with_plain_errors([&] { return predict_with(Inference(run, data, std::move(options), log), run, log); });
}

}  // namespace mri
