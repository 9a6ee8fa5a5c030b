#include "train/src/inference/loaded_run.h"

#include <fmt/format.h>

#include <numeric>

#include "mri/train/target_kinds.h"
#include "train/internal/run/layout.h"
#include "train/src/inference/centring.h"
#include "train/src/options/applicability.h"
#include "train/src/options/inheriting.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/scan_summary.h"

namespace mri {

namespace fs = std::filesystem;

LoadedRun::LoadedRun(const fs::path& run, PredictOptions asked, Log& log)
    : path(run),
      options(std::move(asked)),
      models(load_models(run, options.custom_encoder, at::kCPU)),
      known_(weight_files(run)) {
  warn_of_ignored(options, trained(), target_choices(), log);
  override_for_predicting(options, models.front().options);
  if (options.custom_encoder && options.runtime.precision == Precision::automatic)
    options.runtime.precision = Precision::fp32;
  const Hardware hardware = choose_hardware(options.runtime, log);
  evaluation = {hardware, options.runtime, options.plan, trained().model.adjacent};
  for (const SavedModel& saved : models) saved.model->to(hardware.device);
  if (options.crop_to.empty() && !trained().prepare.crop_to.empty() && fs::is_regular_file(run)) {
    if (const StoredTensors tensors = read_stored(run).tensors; tensors.contains(centring_tensor)) {
      centring_.emplace().append(tensors.at(centring_tensor).bytes);
      options.crop_to = centring_->path();
    }
  }
  if (!models.front().metadata.contains(scan_summary_key))
    log.note("These weights hold no summary of their training scans, so exams that are unlike those are not flagged.");
}

DatasetRequest LoadedRun::request_from(PredictOptions own) const {
  DataOptions learned = trained().data;
  // That table is about the training exams, whose ids others may share.
  learned.label_table.clear();
  learned.join.clear();
  inherit_layout(own, learned);
  inherit_targets(own.data, learned);
  if (!own.data.times.empty()) learned.times = own.data.times;
  return {own.data,
          trained().prepare,
          Purpose::predict,
          own.split ? std::vector{*own.split} : std::vector<Split>(),
          own.runtime.cache,
          own.runtime.threads.value_or(0),
          outcome_readers(learned)};
}

NewExams LoadedRun::with_notes(Dataset dataset, const OpenDataset& open, const DatasetRequest& request,
                               Log& log) const {
  NewExams exams{std::move(dataset)};
  exams.all.resize(exams.dataset.stacks.size());
  std::iota(exams.all.begin(), exams.all.end(), 0);
  exams.notes = known_.find(exams.dataset, open, request, log);
  const auto note_outside = [&](const std::vector<std::string>& outside) {
    for (const int exam : exams.all) {
      if (outside[exam].empty()) continue;
      std::string& note = exams.notes[exams.dataset.manifest.exams[exam].id].outside_training;
      note += (note.empty() ? "" : ", ") + outside[exam];
    }
  };
  const Metadata& metadata = models.front().metadata;
  if (metadata.contains(scan_summary_key))
    note_outside(compare_with_training_scans(metadata.at(scan_summary_key), exams.dataset));
  if (!trained().data.covariates.empty() && metadata.contains(covariate_summary_key))
    note_outside(compare_with_training_covariates(metadata.at(covariate_summary_key), exams.dataset.manifest));
  return exams;
}

NewExams LoadedRun::open(const fs::path& data, bool reads_masks, Log& log) const {
  PredictOptions own = options;
  const std::optional<fs::path> folder = run_around(path);
  std::error_code missing;
  if (folder && fs::exists(*folder / "config.toml") && fs::equivalent(read_record(*folder)->data, data, missing))
    inherit_layout(own, read_run_options(*folder).data);
  DatasetRequest request = request_from(own);
  request.reads_masks = reads_masks;
  OpenDataset uncentred = std::bind_front(open_dataset, data);
  if (folder && own.split && own.split != Split::test) uncentred = with_stored_patients(uncentred, *folder);
  Centring centring(uncentred, data, own.runtime, evaluation.hardware.device, own.crop_to);
  Dataset dataset = centring.open(request, log);
  if (dataset.stacks.empty())
    throw Error(fmt::format("{} has no exams{}.", data.string(), own.split ? " in that split" : ""));
  NewExams exams = with_notes(std::move(dataset), std::bind_front(&Centring::open, &centring), request, log);
  centring.add_caveats(request, exams.notes);
  return exams;
}

NewExams LoadedRun::open(const Manifest& manifest, const VolumeSource& source, Log& log) const {
  if (!trained().prepare.crop_to.empty())
    throw Error(fmt::format("{} centres its scans by --crop-to, which needs them as files.", path.string()));
  DatasetRequest request = request_from(options);
  request.splits.clear();
  request.reads_masks = false;
  request.in_memory = true;
  const OpenDataset open = std::bind_front(make_dataset, manifest, source);
  return with_notes(open(request, log), open, request, log);
}

}  // namespace mri
