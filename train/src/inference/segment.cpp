#include "mri/train/segment.h"

#include "train/internal/run/layout.h"
#include "train/src/inference/inference.h"

namespace mri {

bool is_segmentation(const std::filesystem::path& run) { return options_in(weight_files(run).front()).data.segment; }

Segmentations segment(const std::filesystem::path& run, const std::filesystem::path& data,
                      const std::filesystem::path& out, PredictOptions options, Log& log) {
  if (!out.empty()) check_new_folder(out, is_segmentation(run) ? "--out" : "--masks");
  if (!options_in(weight_files(run).front()).data.has_masks())
    throw Error(run.string() + " was not trained with --segment or --with-masks, so it gives no masks.");
  if (out.empty() && options.probabilities) {
    log.warn("--probabilities has no effect, since no masks are written.");
    options.probabilities = false;
  }
  return with_plain_errors([&] {
    const Inference inference(run, data, options, log, Inference::Masks::measured);
    return measure_masks(inference.mask_job(options.probabilities), inference.notes, out, log);
  });
}

}  // namespace mri
