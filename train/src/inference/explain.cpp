#include "train/src/inference/explain.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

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

std::vector<Evidence> evidence_for(const std::vector<SavedModel>& models, const Manifest& manifest, const Batch& batch,
                                   const std::vector<std::string>& targets) {
  std::map<std::string, int64_t> output_of;
  int64_t next = 0;
  for (const std::string& label : manifest.labels) output_of[label] = next++;
  // An outcome's first output rises with its value or risk.
  for (const Outcome& outcome : manifest.outcomes)
    output_of[outcome.name()] = std::exchange(next, next + target_kinds().at(outcome.kind).outputs);
  std::vector<int64_t> outputs(targets.size());
  std::ranges::transform(targets, outputs.begin(), [&](const std::string& name) { return output_of.at(name); });
  std::vector<Model*> own(models.size());
  std::ranges::transform(models, own.begin(), [](const SavedModel& saved) { return saved.model.get(); });
  return find_evidence(own, batch, outputs);
}

Explainer::Explainer(const std::vector<SavedModel>& models, const Dataset& dataset, fs::path out, Log& log)
    : models_(models),
      dataset_(dataset),
      out_(std::move(out)),
      names_(dataset.manifest.labels),
      rows_(dataset.stacks.size()) {
  if (!out_.empty() && !can_encode_png())
    log.warn("This build lacks LodePNG, so --explain writes heat maps but no pictures or pages.");
  for (const ModelDescription& member : models.front().description.blended) {
    if (!member.kind.empty()) log.warn(fmt::format("--explain leaves out what the candidate {} adds.", member.kind));
  }
  for (const Outcome& outcome : dataset.manifest.outcomes) names_.push_back(outcome.name());
}

std::vector<Explanation> Explainer::add(const Batch& batch, CaseView& view) {
  if (names_.empty()) return {};
  const std::vector<Evidence> evidence = evidence_for(models_, dataset_.manifest, batch, names_);
  const auto exam = static_cast<size_t>(batch.exams.front());
  const bool has_one_map = names_.size() == 1 || models_.front().description.mask_classes > 0;
  std::vector<Explanation> all;
  for (size_t target = 0; target < names_.size(); ++target) {
    if (target == 0 || !has_one_map)
      view.add_heat(has_one_map ? "Heat map" : "Heat map of " + names_[target], evidence[target]);
    for (const auto& [series, own] : evidence_by_stack(evidence[target], dataset_, exam)) {
      all.push_back(on_own_scan({exam, series, names_[target], {}, {}}, dataset_.stacks[exam][series], own));
      if (!out_.empty()) rows_[exam] += write_explanation(out_, dataset_, all.back(), own);
    }
  }
  return all;
}

void Explainer::finish() const {
  std::vector<std::string_view> parts = {"id,label,series,slice,share,heat_map\n"};
  parts.insert(parts.end(), rows_.begin(), rows_.end());
  if (!out_.empty() && !names_.empty()) write_file(out_ / "slices.csv", parts);
}

}  // namespace mri
