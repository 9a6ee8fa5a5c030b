#include "mri/train/segment.h"

#include <ATen/ATen.h>

#include "base/internal/files.h"
#include "mri/volumes/write.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/inference.h"
#include "train/src/run/layout.h"
#include "train/src/tasks/segmentation.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

at::Tensor mean_shares(const std::vector<SavedModel>& models, const Batch& batch) {
  if (models.size() == 1) return models.front().model->forward(batch);
  at::Tensor sum = at::zeros({});
  for (const SavedModel& saved : models) sum = saved.model->forward(batch).softmax(1) + sum;
  return sum;
}

void write_mask(const fs::path& file, const at::Tensor& classes, const CachedStack& stack,
                const std::vector<int>& values) {
  std::vector<int16_t> voxels(classes.numel());
  std::transform(classes.const_data_ptr<int64_t>(), classes.const_data_ptr<int64_t>() + classes.numel(), voxels.begin(),
                 [&](int64_t number) { return static_cast<int16_t>(number == 0 ? 0 : values[number - 1]); });
  write_nifti(file, on_source_grid<int16_t>(voxels, entry_of(stack).provenance, stack.size));
}

Segmentations segment_with(const Inference& inference, int min_component, const fs::path& out, Log& log) {
  const Dataset& dataset = inference.dataset;
  std::vector<std::string> files;
  files.reserve(dataset.manifest.exams.size());
  for (const Exam& exam : dataset.manifest.exams) files.push_back(file_name_for(exam.id) + ".nii.gz");
  make_folder(out);
  const at::NoGradGuard no_grad;
  ExamRows overlaps;
  for_each_batch(dataset, inference.exams, inference.evaluation, "Segmenting", log, [&](const Batch& batch) {
    const at::Tensor shares = mean_shares(inference.models, batch);
    if (!shares.sum().isfinite().item<bool>()) throw Error("The model's logits are not finite. Try --precision fp32.");
    const at::Tensor classes = choose_classes(shares, batch.owners, min_component);
    const at::Tensor counts = count_overlap(classes, batch, std::ssize(dataset.mask_values)).cpu();
    const double* row = counts.const_data_ptr<double>();
    int64_t first = 0;
    for (const int exam : batch.exams) {
      overlaps[exam].assign(row, row + counts.size(1));
      row += counts.size(1);
      const CachedStack& stack = dataset.stacks[exam].front();
      if (!out.empty())
        write_mask(out / files[exam], classes.narrow(0, first, stack.depth).cpu().contiguous(), stack,
                   dataset.mask_values);
      first += stack.depth;
    }
  });
  Segmentations result = segmentations_of(dataset, overlaps);
  for (Exam& exam : result.exams) exam.fold = inference.models.size() == 1 ? std::optional(0) : std::nullopt;
  result.caveats = inference.caveats;
  result.notes = inference.notes;
  if (!out.empty()) write_file(out / "masks.csv", {format_table(result, files)});
  return result;
}

}  // namespace

bool is_segmentation(const fs::path& run) { return options_in(weight_files(run).front()).data.segment; }

Segmentations segment(const fs::path& run, const fs::path& data, const fs::path& out, PredictOptions options,
                      Log& log) {
  if (!out.empty()) check_new_folder(out, "--out");
  return with_plain_errors([&] {
    const Inference inference(run, data, options, log);
    if (!inference.trained().data.segment)
      throw Error(run.string() + " was not trained with --segment, so it gives no masks.");
    return segment_with(inference, options.min_component.value_or(inference.trained().min_component), out, log);
  });
}

}  // namespace mri
