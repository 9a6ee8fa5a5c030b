#include "train/src/step/evaluation.h"

namespace mri {

Evaluation one_by_one(at::Device device, const FitOptions& options) {
  return {{device}, {}, {Batching::padded, 1}, options.model.adjacent};
}

Evaluation by_this_process(Hardware hardware, const FitOptions& options) {
  hardware.group = {};
  return {hardware, options.runtime, {.batch_size = 4}, options.model.adjacent};
}

void for_each_batch(const Dataset& dataset, const std::vector<int>& exams, const Evaluation& evaluation,
                    std::string_view activity, Log& log, const std::function<void(const Batch&)>& visit) {
  // Each stack is used once, so copying them all ahead would gain nothing.
  const bool resident = evaluation.runtime.storage == Storage::resident;
  LoaderOptions options = loader_options(evaluation.hardware, evaluation.runtime, evaluation.plan, resident);
  options.adjacent = evaluation.adjacent;
  options.fixed_shape = false;
  autotune(false);
  Loader loader(dataset, exams, options, log);
  int64_t done = 0;
  log.progress(activity, done, std::ssize(exams), "exams");
  while (const std::optional<Batch> batch = loader.next()) {
    if (evaluation.hardware.cores) evaluation.hardware.cores->adapt(log);
    visit(without_blanks(*batch));
    log.progress(activity, done += std::ssize(batch->exams), std::ssize(exams), "exams");
  }
}

}  // namespace mri
