#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <span>

#include "base/internal/files.h"
#include "mri/train/predict.h"
#include "train/src/inference/inference.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// `scores` are [slices, labels] of the exam's stacks end to end.
std::string slice_rows(const Dataset& dataset, int exam, const at::Tensor& scores) {
  std::string rows;
  const int64_t labels = scores.size(1);
  const float* first = scores.const_data_ptr<float>();
  for (size_t series = 0; series < dataset.manifest.series.size(); ++series) {
    const CachedStack& stack = dataset.stacks[exam][series];
    if (stack.depth == 0) continue;
    const Provenance provenance = entry_of(stack).provenance;
    // Reversing twice changes nothing, so this also finds the prepared slice.
    for (int64_t index = 0; index < stack.depth; ++index) {
      rows += fmt::format("{},{},{},{}\n", csv_cell(dataset.manifest.exams[exam].id),
                          csv_cell(dataset.manifest.series[series]), index,
                          fmt::join(std::span(first + index_in_scan(provenance, index) * labels, labels), ","));
    }
    first += stack.depth * labels;
  }
  return rows;
}

void write_slice_scores(const Inference& inference, const fs::path& out, Log& log) {
  const std::vector<SliceOutput>& labels = inference.models.front().description.slice_outputs;
  if (labels.empty())
    throw Error(
        "--slice-scores needs a run that was trained with --slice-labels. For others, --explain ranks the slices.");
  std::string header = "id,series,slice";
  for (const SliceOutput& label : labels) header += ',' + csv_cell(label.name + "_score");
  // A table of slice labels begins alike, and must not be lost.
  if (std::string first; fs::exists(out) && !(std::getline(std::ifstream(out), first) && first == header))
    throw Error(
        fmt::format("{} exists and is not a table of these scores. Choose another --slice-scores.", out.string()));

  const at::NoGradGuard no_grad;
  const Dataset& dataset = inference.dataset;
  std::vector<std::string> rows(inference.exams.size());
  for_each_batch(dataset, inference.exams, inference.evaluation, "Scoring slices", log, [&](const Batch& batch) {
    std::vector<at::Tensor> all;
    all.reserve(inference.models.size());
    for (const SavedModel& saved : inference.models) all.push_back(saved.model->outputs(batch).slice_logits);
    const at::Tensor scores = at::stack(all).mean(0).sigmoid().cpu();
    int64_t first = 0;
    for (const int exam : batch.exams) {
      const int64_t slices = depth_of(dataset.stacks[exam]).slices;
      rows[exam] = slice_rows(dataset, exam, scores.narrow(0, std::exchange(first, first + slices), slices));
    }
  });
  rows.insert(rows.begin(), header + '\n');
  make_folder(out.parent_path());
  write_file(out, {rows.begin(), rows.end()});
}

}  // namespace

void score_slices(const fs::path& run, const fs::path& data, const fs::path& out, PredictOptions options, Log& log) {
  with_plain_errors([&] { write_slice_scores(Inference(run, data, std::move(options), log), out, log); });
}

}  // namespace mri
