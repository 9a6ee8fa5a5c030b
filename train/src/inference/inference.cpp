#include "train/src/inference/inference.h"

#include <fmt/format.h>

#include <numeric>

#include "train/internal/run/layout.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/src/inference/centring.h"
#include "train/src/options/applicability.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/known_exams.h"
#include "train/src/run/scan_summary.h"
#include "train/src/statistics/caveats.h"

namespace mri {

namespace fs = std::filesystem;

namespace {

// What the user gave for masks takes the place of the run's.
void override_masks(const PredictOptions& options, FitOptions& trained) {
  const auto& [largest_piece, mirror, surface_tolerance] = options.masks;
  if (mirror == true && trained.augment.flip == Flip::none)
    throw Error("--mirror needs a model that was trained with flips, and these weights record none.");
  if (!largest_piece.empty()) trained.masks.largest_piece = largest_piece;
  if (mirror) trained.masks.mirror = mirror;
  if (surface_tolerance) trained.masks.surface_tolerance = surface_tolerance;
  trained.min_component = options.min_component.value_or(trained.min_component);
}

}  // namespace

Inference::Inference(const fs::path& run, const fs::path& data, PredictOptions options, Log& log, Masks masks) {
  const std::vector<fs::path> files = weight_files(run);
  models = load_models(run, options.custom_encoder);
  if (trained().data.segment && !options.thresholds.empty())
    throw Error("--threshold, --sensitivity and --specificity are for labels, and this run gives masks.");
  warn_of_ignored(options, trained(), target_choices(), log);
  if (trained().data.has_masks()) {
    override_masks(options, models.front().options);
    if (!options.plan.batch_size) options.plan.batch_size = 1;
  }
  if (options.custom_encoder && options.runtime.precision == Precision::automatic)
    options.runtime.precision = Precision::fp32;
  const Hardware hardware = choose_hardware(options.runtime, log);
  evaluation = {hardware, options.runtime, options.plan, trained().model.adjacent};
  for (const SavedModel& saved : models) saved.model->to(hardware.device);

  const std::optional<fs::path> folder = run_around(run);
  std::error_code missing;
  if (folder && fs::exists(*folder / "config.toml") && fs::equivalent(read_record(*folder)->data, data, missing))
    inherit_layout(options, read_run_options(*folder).data);
  const DataOptions& learned = trained().data;
  inherit_layout(options, learned);
  DataOptions with_times = learned;
  if (!options.data.times.empty()) with_times.times = options.data.times;
  DatasetRequest request{options.data,
                         trained().prepare,
                         Purpose::predict,
                         {},
                         options.runtime.cache,
                         options.runtime.threads.value_or(0),
                         outcome_readers(with_times)};
  request.data.labels = learned.labels;
  request.data.series = learned.series;
  request.data.classes = learned.classes;
  request.data.segment = learned.segment;
  request.data.with_masks = learned.with_masks;
  request.data.mask_series = learned.mask_series;
  request.data.mask_classes = learned.mask_classes;
  request.reads_masks = masks == Masks::measured;
  request.data.ordinal = learned.ordinal;
  request.data.covariates = learned.covariates;
  request.data.categories = learned.categories;
  request.data.slice_labels.clear();
  if (options.split) request.splits = {*options.split};
  OpenDataset open = std::bind_front(open_dataset, data);
  if (folder && options.split && options.split != Split::test) open = with_stored_patients(open, *folder);
  Centring centring(open, data, options.runtime, options.crop_to);
  dataset = centring(request, log);
  if (dataset.stacks.empty())
    throw Error(fmt::format("{} has no exams{}.", data.string(), options.split ? " in that split" : ""));
  exams.resize(dataset.stacks.size());
  std::iota(exams.begin(), exams.end(), 0);

  if (learned.has_masks()) fit_in_memory(mask_job(options.probabilities), options.memory_gb);
  notes = note_known_exams(files, dataset, std::ref(centring), request, log);
  centring.add_caveats(request, notes);
  const auto note_outside = [&](const std::vector<std::string>& outside) {
    for (const int exam : exams) {
      if (outside[exam].empty()) continue;
      std::string& note = notes[dataset.manifest.exams[exam].id].outside_training;
      note += (note.empty() ? "" : ", ") + outside[exam];
    }
  };
  if (const auto summary = models.front().metadata.find(scan_summary_key); summary != models.front().metadata.end()) {
    note_outside(compare_with_training_scans(summary->second, dataset));
  } else {
    log.note("These weights hold no summary of their training scans, so exams that are unlike those are not flagged.");
  }
  if (!learned.covariates.empty())
    note_outside(compare_with_training_covariates(models.front().metadata[covariate_summary_key], dataset.manifest));
  caveats = explain_notes(dataset.manifest.exams, notes);
}

}  // namespace mri
