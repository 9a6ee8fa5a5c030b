#include "train/src/inference/slice_scores.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <span>

#include "base/internal/files.h"
#include "mri/batching/plan.h"
#include "train/internal/run/results.h"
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

std::string header_of_slices(const ModelDescription& model) {
  std::string header = "id,series,slice";
  for (const SliceOutput& label : model.slice_outputs) header += ',' + csv_cell(label.name + "_score");
  return header;
}

}  // namespace

void check_slice_scores(const ModelDescription& model, const fs::path& out) {
  check_not_of_a_run(out, "--slice-scores");
  if (model.slice_outputs.empty())
    throw Error(
        "--slice-scores needs a run that was trained with --slice-labels. For others, --explain ranks the slices.");
  // A table of slice labels begins alike, and must not be lost.
  if (std::string first;
      fs::exists(out) && !(std::getline(std::ifstream(out), first) && first == header_of_slices(model)))
    throw Error(
        fmt::format("{} exists and is not a table of these scores. Choose another --slice-scores.", out.string()));
}

SliceScores::SliceScores(const ModelDescription& model, const Dataset& dataset, fs::path out)
    : dataset_(dataset), out_(std::move(out)), lines_(1 + dataset.stacks.size()) {
  lines_.front() = header_of_slices(model) + '\n';
}

void SliceScores::add(const Batch& batch, const at::Tensor& logits) {
  const at::Tensor scores = logits.mean(0).sigmoid().cpu();
  int64_t first = 0;
  for (const int exam : batch.exams) {
    const int64_t slices = depth_of(dataset_.stacks[exam]).slices;
    lines_[1 + exam] = slice_rows(dataset_, exam, scores.narrow(0, std::exchange(first, first + slices), slices));
  }
}

void SliceScores::finish() const {
  make_folder(out_.parent_path());
  write_file(out_, {lines_.begin(), lines_.end()});
}

}  // namespace mri
