#include "train/src/pass.h"

#include <algorithm>
#include <cmath>

namespace mri {

Pass::Pass(Loader& loader, const Dataset& dataset, at::Device device, std::string activity, Log& log)
    : loader_(loader),
      dataset_(dataset),
      activity_(std::move(activity)),
      log_(log),
      auc_(std::ssize(loader.exams()), std::ssize(dataset.manifest.labels), device),
      loss_sum_(at::zeros({}, at::TensorOptions(device).dtype(at::kDouble))),
      waited_before_(loader.seconds_waited()) {
  exams_.reserve(loader.exams().size());
  log_.progress(activity_, 0, std::ssize(loader.exams()), "exams");
}

std::optional<Batch> Pass::next(const Lap& lap) {
  std::optional<Batch> batch = loader_.next(lap);
  const Planner& planner = loader_.planner();
  autotune(batch && planner.batching() == Batching::packed && batch->slices.size(0) == planner.slice_budget());
  return batch;
}

void Pass::add(const Batch& batch, const StepOutput& output) {
  const int64_t used = std::ssize(batch.exams);
  auc_.add(output.logits.narrow(0, 0, used), batch.labels.narrow(0, 0, used));
  if (output.loss.defined()) loss_sum_.add_(output.loss);
  exams_.insert(exams_.end(), batch.exams.begin(), batch.exams.end());
  real_slices_ += batch.real_slices;
  batch_slices_ += batch.slices.size(0);
  log_.progress(activity_, std::ssize(exams_), std::ssize(loader_.exams()), "exams");
}

double Pass::progress() const {
  return static_cast<double>(exams_.size()) / static_cast<double>(loader_.exams().size());
}

PassFigures Pass::finish() {
  PassFigures figures;
  figures.auc = auc_.value();
  const at::Tensor logits = auc_.logits().cpu();
  const float* row = logits.const_data_ptr<float>();
  int64_t known = 0;
  for (const int exam : exams_) {
    figures.logits[exam].assign(row, row + logits.size(1));
    row += logits.size(1);
    known +=
        std::ranges::count_if(dataset_.manifest.exams[exam].labels, [](float label) { return !std::isnan(label); });
  }
  figures.loss = loss_sum_.item<double>() / static_cast<double>(std::max<int64_t>(known, 1));
  figures.real_slices = real_slices_;
  figures.batch_slices = batch_slices_;
  figures.seconds_waited = loader_.seconds_waited() - waited_before_;
  figures.seconds = stopwatch_.lap();
  return figures;
}

PassFigures evaluate(Classifier& model, const WeightedLoss* loss, Pass pass) {
  const at::NoGradGuard no_grad;
  model.eval();
  while (const std::optional<Batch> batch = pass.next()) {
    const at::Tensor logits = model.forward(*batch);
    pass.add(*batch, {logits, loss != nullptr ? (*loss)(logits, *batch) : at::Tensor()});
  }
  return pass.finish();
}

}  // namespace mri
