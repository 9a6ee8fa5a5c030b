#include "train/src/inference/predicting_pass.h"

#include <ATen/ATen.h>

#include "base/internal/png.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/exam_results.h"
#include "train/src/inference/explain.h"
#include "train/src/inference/feature_table.h"
#include "train/src/inference/masks.h"
#include "train/src/inference/slice_scores.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

class PredictingPass {
 public:
  PredictingPass(const LoadedRun& run, const NewExams& exams, const Wanted& wanted, Log& log)
      : run_(run),
        exams_(exams),
        wanted_(wanted),
        log_(log),
        job_{run.models, exams.dataset, exams.all, run.evaluation,
             run.options.probabilities && (wanted.masks || !wanted.mask_folder.empty())} {
    fit_in_memory(job_, run.options.memory_gb);
    if (needs_masks(run, wanted)) masks_.emplace(job_, exams.notes, wanted.mask_folder);
    if (wanted.explanations || !wanted.explanation_folder.empty())
      explainer_.emplace(run.models, exams.dataset, wanted.explanation_folder, log);
    if (!wanted.explanation_folder.empty() && can_encode_png())
      pages_.emplace(exams.dataset, wanted.explanation_folder, name_of_model(run.path),
                     note_on_heat(run.models.front().description));
    if (!wanted.dicom_folder.empty()) dicom_.emplace(exams.dataset, wanted.dicom_folder, name_of_model(run.path));
    if (!wanted.slice_scores_file.empty())
      slices_.emplace(run.models.front().description, exams.dataset, wanted.slice_scores_file);
    if (!wanted.features_file.empty()) features_.emplace(run.models, exams.dataset, wanted.features_file);
    for (const SavedModel& saved : run.models) saved.model->gives_features = features_.has_value();
  }

  Predicted run(const Scorer* scorer) {
    // Gradients need fp32, and the memory for one exam.
    const Evaluation evaluation =
        explainer_ ? one_by_one(run_.evaluation.hardware.device, run_.trained()) : run_.evaluation;
    for_each_batch(exams_.dataset, exams_.all, evaluation,
                   explainer_ ? "Explaining"
                   : masks_   ? "Segmenting"
                              : "Predicting",
                   log_, [&](const Batch& batch) { add(batch, scorer != nullptr); });
    if (masks_) result_.mask_figures = masks_->finish(log_);
    if (explainer_) explainer_->finish();
    if (slices_) slices_->finish();
    if (features_) features_->finish();
    if (scorer != nullptr) result_.scores = scorer->decode(exams_, at::cat(logits_, 1), order_, log_);
    if (pages_) pages_->finish(result_);
    if (dicom_) dicom_->finish(result_, log_);
    std::ranges::stable_sort(result_.masks, {}, &StackSegmentation::exam);
    std::ranges::stable_sort(result_.explanations, {}, &Explanation::exam);
    return std::move(result_);
  }

 private:
  void add(Batch batch, bool with_scores) {
    CaseView view(exams_.dataset, batch.exams.front());
    if (explainer_) {
      std::vector<Explanation> found = explainer_->add(batch, view);
      if (wanted_.explanations) std::ranges::move(found, std::back_inserter(result_.explanations));
      batch.slices = batch.slices.to(run_.evaluation.hardware.precision);
    }
    if (with_scores || masks_ || slices_ || features_) predict(batch, with_scores, view);
    if (pages_) pages_->add(batch.exams.front(), view);
  }

  void predict(const Batch& batch, bool with_scores, CaseView& view) {
    const at::NoGradGuard no_grad;
    std::vector<at::Tensor> logits, of_slices, features;
    const OutputsVisit see = [&](size_t /*model*/, const Outputs& outputs) {
      if (with_scores) logits.push_back(outputs.logits.narrow(0, 0, std::ssize(batch.exams)));
      if (slices_) of_slices.push_back(outputs.slice_logits);
      if (features_) features.push_back(outputs.features);
    };
    if (masks_) {
      const MaskVisit keep = [&](int exam, int64_t series, const PredictedMask& mask) {
        if (wanted_.masks) result_.masks.push_back(as_volumes(exam, series, mask));
        masks_->add(exam, series, mask);
        if (pages_) view.add_mask(series, mask.map);
        if (dicom_) dicom_->add(exam, series, mask.map);
      };
      visit_masks(job_, batch, keep, see);
    } else {
      for_each_output(run_.models, batch, see);
    }
    if (slices_) slices_->add(batch, at::stack(of_slices));
    if (features_) features_->add(batch, features);
    if (with_scores) logits_.push_back(at::stack(logits));
    order_.insert(order_.end(), batch.exams.begin(), batch.exams.end());
  }

  const LoadedRun& run_;
  const NewExams& exams_;
  const Wanted& wanted_;
  Log& log_;
  MaskJob job_;
  std::optional<MaskMeter> masks_;
  std::optional<Explainer> explainer_;
  std::optional<ExamPages> pages_;
  std::optional<DicomResults> dicom_;
  std::optional<SliceScores> slices_;
  std::optional<FeatureTable> features_;
  std::vector<at::Tensor> logits_;
  std::vector<int> order_;
  Predicted result_;
};

}  // namespace

bool wants_masks(const Wanted& wanted) { return wanted.mask_figures || wanted.masks || !wanted.mask_folder.empty(); }

bool needs_masks(const LoadedRun& run, const Wanted& wanted) {
  const bool shows_them = !wanted.explanation_folder.empty() || !wanted.dicom_folder.empty();
  return wants_masks(wanted) || (shows_them && table_names(run.trained()).of_masks != nullptr);
}

Predicted predict_exams(const LoadedRun& run, const NewExams& exams, const Wanted& wanted, const Scorer* scorer,
                        Log& log) {
  if (scorer != nullptr) check_group_names(exams.dataset.manifest);
  return PredictingPass(run, exams, wanted, log).run(scorer);
}

}  // namespace mri
