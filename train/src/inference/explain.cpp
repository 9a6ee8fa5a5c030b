#include "train/src/inference/explain.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

#include "base/internal/files.h"
#include "base/internal/png.h"
#include "mri/train/target_kinds.h"
#include "mri/volumes/write.h"
#include "train/src/inference/evidence.h"
#include "train/src/inference/pictures.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// The key slices from left to right, each above its overlay.
std::string draw_key_slices(const CachedStack& stack, const Evidence& evidence) {
  constexpr int64_t key_slices = 3;
  const at::Tensor order = evidence.shares.argsort(/*stable=*/true, 0, /*descending=*/true);
  std::vector<at::Tensor> columns;
  for (int64_t rank = 0; rank < std::min<int64_t>(key_slices, stack.depth); ++rank) {
    const auto slice = order[rank].item<int64_t>();
    const at::Tensor plain = draw_slice(stack, slice);
    columns.push_back(at::cat({plain, with_heat(plain, evidence.heat[slice])}));
  }
  return as_png(at::cat(columns, 1));
}

Explanation on_own_scan(Explanation explanation, const CachedStack& stack, const Evidence& evidence) {
  const Provenance from = entry_of(stack).provenance;
  explanation.heat =
      on_source_grid<float>(std::span(evidence.heat.const_data_ptr<float>(), evidence.heat.numel()), from, stack.size);
  explanation.shares.assign(evidence.shares.const_data_ptr<float>(),
                            evidence.shares.const_data_ptr<float>() + stack.depth);
  if (index_in_scan(from, 0) > 0) std::ranges::reverse(explanation.shares);
  return explanation;
}

// Returns its rows of slices.csv.
std::string write_explanation(const fs::path& out, const Dataset& dataset, const Explanation& explanation,
                              const Evidence& evidence) {
  const Manifest& manifest = dataset.manifest;
  const auto& [exam, series, target, shares, heat] = explanation;
  fs::path stem = fs::path("exams") / file_name_for(manifest.exams[exam].id);
  if (manifest.series.size() > 1) stem /= file_name_for(manifest.series[series]);
  stem /= file_name_for(target);
  make_folder(out / stem.parent_path());
  write_nifti((out / stem).string() + ".nii.gz", heat);
  if (can_encode_png())
    write_file((out / stem).string() + ".png", {draw_key_slices(dataset.stacks[exam][series], evidence)});
  std::string rows;
  for (size_t index = 0; index < shares.size(); ++index) {
    rows += fmt::format("{},{},{},{},{},{}.nii.gz\n", csv_cell(manifest.exams[exam].id), csv_cell(target),
                        csv_cell(manifest.series[series]), index, shares[index], stem.string());
  }
  return rows;
}

}  // namespace

Explainer::Explainer(const std::vector<SavedModel>& models, const Dataset& dataset, fs::path out, Log& log)
    : dataset_(dataset),
      out_(std::move(out)),
      outputs_(dataset.manifest.labels.size()),
      names_(dataset.manifest.labels),
      rows_(dataset.stacks.size()) {
  if (!out_.empty() && !can_encode_png())
    log.warn("This build lacks LodePNG, so --explain writes heat maps but no pictures.");
  for (const ModelDescription& member : models.front().description.blended) {
    if (!member.kind.empty()) log.warn(fmt::format("--explain leaves out what the candidate {} adds.", member.kind));
  }
  for (const SavedModel& saved : models) models_.push_back(saved.model.get());
  std::iota(outputs_.begin(), outputs_.end(), 0);
  // An outcome's first output rises with its value or risk.
  int64_t next = std::ssize(outputs_);
  for (const Outcome& outcome : dataset.manifest.outcomes) {
    outputs_.push_back(std::exchange(next, next + target_kinds().at(outcome.kind).outputs));
    names_.push_back(outcome.name());
  }
}

std::vector<Explanation> Explainer::add(const Batch& batch) {
  const std::vector<Evidence> evidence = find_evidence(models_, batch, outputs_);
  const auto exam = static_cast<size_t>(batch.exams.front());
  std::vector<Explanation> all;
  for (size_t target = 0; target < names_.size(); ++target) {
    int64_t first = 0;
    for (size_t series = 0; series < dataset_.stacks[exam].size(); ++series) {
      const CachedStack& stack = dataset_.stacks[exam][series];
      if (stack.depth == 0) continue;
      const Evidence own{evidence[target].shares.narrow(0, first, stack.depth),
                         evidence[target].heat.narrow(0, first, stack.depth)};
      all.push_back(on_own_scan({exam, series, names_[target], {}, {}}, stack, own));
      if (!out_.empty()) rows_[exam] += write_explanation(out_, dataset_, all.back(), own);
      first += stack.depth;
    }
  }
  return all;
}

void Explainer::finish() const {
  std::vector<std::string_view> parts = {"id,label,series,slice,share,heat_map\n"};
  parts.insert(parts.end(), rows_.begin(), rows_.end());
  if (!out_.empty()) write_file(out_ / "slices.csv", parts);
}

}  // namespace mri
