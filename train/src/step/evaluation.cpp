#include "train/src/step/evaluation.h"

namespace mri {

Evaluation one_by_one(at::Device device, const FitOptions& options) {
  return {{device}, {}, {Batching::padded, 1}, options.model.adjacent};
}

void for_each_batch(const Dataset& dataset, const std::vector<int>& exams, Evaluation evaluation,
                    std::string_view activity, Log& log, const std::function<void(const Batch&)>& visit) {
  // Each stack is used once, so copying them all ahead would gain nothing.
  if (evaluation.runtime.storage == Storage::automatic) evaluation.runtime.storage = Storage::streamed;
  LoaderOptions options = loader_options(evaluation.hardware, evaluation.runtime, evaluation.plan, dataset, exams);
  options.adjacent = evaluation.adjacent;
  options.fixed_shape = false;
  autotune(false);
  Loader loader(dataset, exams, options, log);
  int64_t done = 0;
  log.progress(activity, done, std::ssize(exams), "exams");
  while (const std::optional<Batch> batch = loader.next()) {
    visit(without_blanks(*batch));
    log.progress(activity, done += std::ssize(batch->exams), std::ssize(exams), "exams");
  }
}

}  // namespace mri
