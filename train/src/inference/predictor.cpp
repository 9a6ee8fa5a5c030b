#include "mri/train/predictor.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/src/inference/explain.h"
#include "train/src/inference/feature_table.h"
#include "train/src/inference/scores.h"
#include "train/src/inference/slice_scores.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

bool wants_masks(const Wanted& wanted) { return wanted.mask_figures || wanted.masks || !wanted.mask_folder.empty(); }
bool wants_explanations(const Wanted& wanted) { return wanted.explanations || !wanted.explanation_folder.empty(); }

// All that is wanted of some exams, from one pass of each model over each batch.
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
    if (wants_masks(wanted)) masks_.emplace(job_, exams.notes, wanted.mask_folder);
    if (wants_explanations(wanted)) explainer_.emplace(run.models, exams.dataset, wanted.explanation_folder, log);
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
    std::ranges::stable_sort(result_.masks, {}, &StackSegmentation::exam);
    std::ranges::stable_sort(result_.explanations, {}, &Explanation::exam);
    return std::move(result_);
  }

 private:
  void add(Batch batch, bool with_scores) {
    if (explainer_) {
      std::vector<Explanation> found = explainer_->add(batch);
      if (wanted_.explanations) std::ranges::move(found, std::back_inserter(result_.explanations));
      batch.slices = batch.slices.to(run_.evaluation.hardware.precision);
    }
    if (!with_scores && !masks_ && !slices_ && !features_) return;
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
  std::optional<SliceScores> slices_;
  std::optional<FeatureTable> features_;
  std::vector<at::Tensor> logits_;
  std::vector<int> order_;
  Predicted result_;
};

}  // namespace

struct Predictor::State {
  State(const std::filesystem::path& path, const PredictOptions& options, Log& its_log)
      : log(its_log), run(path, options, log), learned(manifest_of(run.trained())), tables(table_names(run.trained())) {
    if (tables.of_exams != nullptr) scorer.emplace(run, log);
  }

  // Before the data is read, which can take minutes.
  void check(const Wanted& wanted) const {
    const bool gives_masks = tables.of_masks != nullptr;
    if (wants_explanations(wanted) && gives_masks)
      throw Error("--explain is for runs without masks. A mask explains itself.");
    if (wants_masks(wanted) && !gives_masks)
      throw Error(run.path.string() + " was not trained with --segment or --with-masks, so it gives no masks.");
    if (!wanted.mask_folder.empty())
      check_new_folder(wanted.mask_folder, tables.of_exams == nullptr ? "--out" : "--masks");
    if (!wanted.explanation_folder.empty()) check_new_folder(wanted.explanation_folder, "--explain");
    if (!wanted.slice_scores_file.empty()) check_slice_scores(run.models.front().description, wanted.slice_scores_file);
    if (!wanted.features_file.empty()) check_feature_table(run.models.front().description, wanted.features_file);
    if (gives_masks && run.options.probabilities && !wanted.masks && wanted.mask_folder.empty())
      log.warn("--probabilities has no effect, since no masks are written.");
  }

  Predicted predict(const Wanted& wanted, const std::function<NewExams()>& open) {
    check(wanted);
    return with_plain_errors([&] {
      const NewExams exams = open();
      const bool with_scores = wanted.scores && scorer;
      if (with_scores) check_group_names(exams.dataset.manifest);
      return PredictingPass(run, exams, wanted, log).run(with_scores ? &*scorer : nullptr);
    });
  }

  Log& log;
  LoadedRun run;
  Manifest learned;
  TableNames tables;
  std::optional<Scorer> scorer;
};

Predictor::Predictor(const std::filesystem::path& run, const PredictOptions& options, Log& log)
    : state_(with_plain_errors([&] { return std::make_unique<State>(run, options, log); })) {}

Predictor::~Predictor() = default;

bool Predictor::gives_scores() const { return state_->tables.of_exams != nullptr; }
bool Predictor::gives_masks() const { return state_->tables.of_masks != nullptr; }
const Manifest& Predictor::learned() const { return state_->learned; }

Predicted Predictor::predict(const std::filesystem::path& data, const Wanted& wanted) {
  return state_->predict(wanted, [&] { return state_->run.open(data, wants_masks(wanted), state_->log); });
}

Predicted Predictor::predict(const std::vector<Exam>& exams, const VolumeSource& source, const Wanted& wanted) {
  if (exams.empty()) throw Error("There are no exams to predict.");
  Manifest manifest = learned();
  manifest.exams = exams;
  size_t values = 0;
  for (const Outcome& outcome : manifest.outcomes) values += outcome.columns.size();
  for (Exam& exam : manifest.exams) {
    if (exam.labels.empty()) exam.labels.assign(manifest.labels.size(), NAN);
    if (exam.values.empty()) exam.values.assign(values, NAN);
  }
  return state_->predict(wanted, [&] { return state_->run.open(manifest, source, state_->log); });
}

Predicted Predictor::predict(const Volume& volume, const Wanted& wanted) {
  if (learned().series.size() > 1 || !learned().covariates.empty())
    throw Error("This model takes several series or covariates. Give it exams and a VolumeSource, and not one Volume.");
  return predict(
      {Exam{"volume", "", Split::unassigned, {}}}, [&](size_t /*exam*/, size_t /*series*/) { return volume; }, wanted);
}

}  // namespace mri
