#include "mri/train/predictor.h"

#include <fmt/format.h>

#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/src/inference/feature_table.h"
#include "train/src/inference/predicting_pass.h"
#include "train/src/inference/slice_scores.h"
#include "train/src/targets/targets.h"

namespace mri {

struct Predictor::State {
  State(const std::filesystem::path& path, const PredictOptions& options, Log& its_log)
      : log(its_log), run(path, options, log), learned(manifest_of(run.trained())), tables(table_names(run.trained())) {
    if (tables.of_exams != nullptr) scorer.emplace(run, log);
  }

  // Before the data is read, which can take minutes.
  void check(const Wanted& wanted) const {
    const bool gives_masks = tables.of_masks != nullptr;
    if (wanted.explanations && tables.of_exams == nullptr)
      throw Error(run.path.string() + " segments, so it has no label to explain.");
    if (wants_masks(wanted) && !gives_masks)
      throw Error(run.path.string() + " was not trained with --segment or --with-masks, so it gives no masks.");
    if (!wanted.mask_folder.empty())
      check_new_folder(wanted.mask_folder, tables.of_exams == nullptr ? "--out" : "--masks");
    if (!wanted.explanation_folder.empty()) check_new_folder(wanted.explanation_folder, "--explain");
    if (!wanted.dicom_folder.empty()) check_new_folder(wanted.dicom_folder, "--dicom");
    if (!wanted.slice_scores_file.empty()) check_slice_scores(run.models.front().description, wanted.slice_scores_file);
    if (!wanted.features_file.empty()) check_feature_table(run.models.front().description, wanted.features_file);
    if (gives_masks && run.options.probabilities && !wanted.masks && wanted.mask_folder.empty())
      log.warn("--probabilities has no effect, since no masks are written.");
  }

  Predicted predict(const Wanted& wanted, const std::function<NewExams()>& open) {
    check(wanted);
    return with_plain_errors([&] {
      // A page or a report without its result would be of no use.
      const bool with_scores = wanted.scores || !wanted.explanation_folder.empty() || !wanted.dicom_folder.empty();
      return predict_exams(run, open(), wanted, with_scores && scorer ? &*scorer : nullptr, log);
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
  return state_->predict(wanted, [&] { return state_->run.open(data, needs_masks(state_->run, wanted), state_->log); });
}

Predicted Predictor::predict(const std::vector<Exam>& exams, const VolumeSource& source, const Wanted& wanted) {
  if (exams.empty()) throw Error("There are no exams to predict.");
  if (!wanted.dicom_folder.empty()) throw Error("DICOM objects need their source as files.");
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
