#include "train/src/inference/inference.h"

#include <fmt/format.h>

#include <numeric>

#include "train/internal/options/options.h"
#include "train/src/options/applicability.h"
#include "train/src/run/known_exams.h"
#include "train/src/run/layout.h"
#include "train/src/run/scan_summary.h"
#include "train/src/statistics/caveats.h"

namespace mri {

namespace fs = std::filesystem;

Inference::Inference(const fs::path& run, const fs::path& data, PredictOptions options, Log& log) {
  const std::vector<fs::path> files = weight_files(run);
  for (const fs::path& file : files) models.push_back(load_model(file, options.custom_encoder));
  if (trained().data.segment && !options.thresholds.empty())
    throw Error("--threshold, --sensitivity and --specificity are for labels, and this run gives masks.");
  warn_of_ignored(options, trained(), log);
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
  DatasetRequest request{options.data,
                         trained().prepare,
                         Purpose::predict,
                         {},
                         options.runtime.cache,
                         *options.runtime.threads,
                         request_for(trained()).outcomes};
  request.data.labels = learned.labels;
  request.data.series = learned.series;
  request.data.classes = learned.classes;
  request.data.segment = learned.segment;
  if (options.split) request.splits = {*options.split};
  dataset = open_dataset(data, request, log);
  if (dataset.stacks.empty())
    throw Error(fmt::format("{} has no exams{}.", data.string(), options.split ? " in that split" : ""));
  exams.resize(dataset.stacks.size());
  std::iota(exams.begin(), exams.end(), 0);

  notes = note_known_exams(files, dataset, std::bind_front(open_dataset, data), request, log);
  if (const auto summary = models.front().metadata.find(scan_summary_key); summary != models.front().metadata.end()) {
    const std::vector<std::string> outside = compare_with_training_scans(summary->second, dataset);
    for (const int exam : exams) {
      if (!outside[exam].empty()) notes[dataset.manifest.exams[exam].id].outside_training = outside[exam];
    }
  } else {
    log.note("These weights hold no summary of their training scans, so exams that are unlike those are not flagged.");
  }
  caveats = explain_notes(dataset.manifest.exams, notes);
}

}  // namespace mri
