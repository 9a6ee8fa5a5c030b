#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

#include "base/internal/files.h"
#include "base/internal/png.h"
#include "mri/train/predict.h"
#include "mri/volumes/write.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/src/inference/evidence.h"
#include "train/src/inference/inference.h"
#include "train/src/inference/pictures.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr int64_t key_slices = 3;

// The key slices from left to right, each above its overlay.
void write_stack(const fs::path& stem, const CachedStack& stack, const Evidence& evidence) {
  make_folder(stem.parent_path());
  const std::span heat(evidence.heat.const_data_ptr<float>(), evidence.heat.numel());
  write_nifti(stem.string() + ".nii.gz", on_source_grid<float>(heat, entry_of(stack).provenance, stack.size));
  if (!can_encode_png()) return;
  const at::Tensor order = evidence.shares.argsort(/*stable=*/true, 0, /*descending=*/true);
  std::vector<at::Tensor> columns;
  for (int64_t rank = 0; rank < std::min<int64_t>(key_slices, stack.depth); ++rank) {
    const auto slice = order[rank].item<int64_t>();
    const at::Tensor plain = draw_slice(stack, slice);
    columns.push_back(at::cat({plain, with_heat(plain, evidence.heat[slice])}));
  }
  write_file(stem.string() + ".png", {as_png(at::cat(columns, 1))});
}

// Returns its rows of slices.csv.
std::string write_label(const fs::path& out, const Dataset& dataset, int exam, const std::string& label,
                        const Evidence& evidence) {
  const Manifest& manifest = dataset.manifest;
  std::string rows;
  int64_t first = 0;
  for (size_t series = 0; series < manifest.series.size(); ++series) {
    const CachedStack& stack = dataset.stacks[exam][series];
    if (stack.depth == 0) continue;
    fs::path stem = fs::path("exams") / file_name_for(manifest.exams[exam].id);
    if (manifest.series.size() > 1) stem /= file_name_for(manifest.series[series]);
    stem /= file_name_for(label);
    const Evidence own{evidence.shares.narrow(0, first, stack.depth), evidence.heat.narrow(0, first, stack.depth)};
    write_stack(out / stem, stack, own);
    const bool reversed = index_in_scan(entry_of(stack).provenance, 0) > 0;
    for (int64_t index = 0; index < stack.depth; ++index) {
      rows +=
          fmt::format("{},{},{},{},{},{}.nii.gz\n", csv_cell(manifest.exams[exam].id), csv_cell(label),
                      csv_cell(manifest.series[series]), index,
                      own.shares.const_data_ptr<float>()[reversed ? stack.depth - 1 - index : index], stem.string());
    }
    first += stack.depth;
  }
  return rows;
}

}  // namespace

void explain(const fs::path& run, const fs::path& data, const fs::path& out, PredictOptions options, Log& log) {
  check_new_folder(out, "--explain");
  options.runtime.precision = Precision::fp32;
  with_plain_errors([&] {
    const Inference inference(run, data, std::move(options), log);
    if (inference.trained().data.has_masks())
      throw Error("--explain is for runs without masks. A mask explains itself.");
    if (!can_encode_png()) log.warn("This build lacks LodePNG, so --explain writes heat maps but no pictures.");
    std::vector<Classifier*> models;
    models.reserve(inference.models.size());
    for (const SavedModel& saved : inference.models) models.push_back(dynamic_cast<Classifier*>(saved.model.get()));
    const Dataset& dataset = inference.dataset;
    std::vector<int64_t> labels(dataset.manifest.labels.size());
    std::iota(labels.begin(), labels.end(), 0);
    std::vector<std::string> names = dataset.manifest.labels;
    // An outcome's first output rises with its value or risk.
    int64_t next = std::ssize(labels);
    for (const Outcome& outcome : dataset.manifest.outcomes) {
      labels.push_back(std::exchange(next, next + target_kinds().at(outcome.kind).outputs));
      names.push_back(outcome.name());
    }

    std::vector<std::string> rows(inference.exams.size());
    for_each_batch(dataset, inference.exams, one_by_one(inference.evaluation.hardware.device, inference.trained()),
                   "Explaining", log, [&](const Batch& batch) {
                     const std::vector<Evidence> evidence = find_evidence(models, batch, labels);
                     const int exam = batch.exams.front();
                     for (size_t label = 0; label < names.size(); ++label)
                       rows[exam] += write_label(out, dataset, exam, names[label], evidence[label]);
                   });
    rows.insert(rows.begin(), "id,label,series,slice,share,heat_map\n");
    write_file(out / "slices.csv", {rows.begin(), rows.end()});
  });
}

}  // namespace mri
