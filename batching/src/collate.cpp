#include "batching/src/collate.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "batching/internal/augment.h"
#include "batching/internal/sampling.h"
#include "device/internal/memory.h"

namespace mri {
namespace {

// cuDNN plans every convolution anew for each size, which takes the host longer than an eighth of a step takes a GPU.
constexpr int64_t pack_sizes = 8;

// Not by libtorch's fill_(), which may start a pool of threads.
template <class Value>
void fill(const at::Tensor& table, Value value) {
  std::fill_n(table.data_ptr<Value>(), table.numel(), value);
}

// To blank slices in empty slots.
void clear(const BatchTables& tables) {
  const Batch& batch = tables.batch;
  for (const BatchField& field : batch_fields) {
    if (field.holds == BatchField::Holds::indices) fill(batch.*field.tensor, int64_t{0});
    if (field.holds == BatchField::Holds::numbers) fill(batch.*field.tensor, std::numeric_limits<float>::quiet_NaN());
  }
  fill(batch.owners, batch.depths.size(0));
  for (const at::Tensor& table : {batch.weights, batch.slice_mm, batch.pixel_mm2, batch.has_mask}) fill(table, 0.0F);
  fill(tables.rows, int64_t{0});
  std::fill_n(static_cast<SliceTransform*>(tables.transforms.data_ptr()), tables.rows.size(0), SliceTransform{});
}

void fill_slot(const Batch& batch, int64_t slot, const Manifest& manifest, int exam) {
  const auto put = [&](const auto& values, const at::Tensor& table) {
    std::ranges::copy(values, table.data_ptr<float>() + slot * table.size(1));
  };
  put(manifest.exams[exam].labels, batch.labels);
  put(manifest.exams[exam].values, batch.values);
  put(covariate_inputs(manifest.covariates, manifest.exams[exam]), batch.covariates);
  batch.weights.data_ptr<float>()[slot] = 1;
  batch.exam_indices.data_ptr<int64_t>()[slot] = exam;
}

// Sampling slices and zooming leave the patient as large as they are.
void note_sizes(const Batch& batch, int64_t owner, const CachedStack& stack, int depth, const SliceTransform& drawn) {
  const float slice = stack.slice_mm > 0 ? stack.slice_mm : 1, pixel = stack.pixel_mm > 0 ? stack.pixel_mm : 1;
  batch.slice_mm.data_ptr<float>()[owner] = slice * static_cast<float>(stack.depth) / static_cast<float>(depth);
  batch.pixel_mm2.data_ptr<float>()[owner] = pixel * pixel * std::abs(drawn.xx * drawn.yy - drawn.xy * drawn.yx);
}

}  // namespace

Collator::Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner,
                   const LoaderOptions& options)
    : dataset_(dataset), planner_(planner), options_(options), store_(dataset, exams, options) {
  for (const int exam : exams) all_slices_ += depths_of(dataset, {exam}).front().slices;
}

int64_t Collator::with_filler(int64_t slices) const {
  const int64_t budget = planner_.slice_budget();
  if (slices >= budget) return slices;
  if (options_.fixed_shape && planner_.fills_up(slices, options_.most_filler)) return budget;
  if (!options_.few_shapes) return slices;
  // A budget may be far more than there is data, and than fits in memory.
  return std::min(all_slices_, (slices * pack_sizes + budget - 1) / budget * budget / pack_sizes);
}

void Collator::add_stack(Collated& host, int exam, int64_t series, int epoch, const Place& place,
                         int64_t& staged) const {
  const auto [owner, first_slice, depth] = place;
  const Batch& batch = host.tables.batch;
  const CachedStack& stack = dataset_.stacks[exam][series];
  const StackMask mask = mask_of(dataset_, exam, series);
  const Random random{options_.seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(exam),
                      static_cast<uint64_t>(series)};
  const uint64_t key = Random(random).bits();
  const std::vector<int> chosen = dataset_.stack_masks.empty() ? sample_slices(stack.depth, depth, key)
                                                               : sample_slab(stack.depth, depth, mask, key);
  host.stacks.push_back({first_slice, depth, key, stack.pixel_mm > 0 ? stack.slice_mm / stack.pixel_mm : 1});
  batch.has_mask.data_ptr<float>()[owner] = mask.stack.depth > 0 ? 1 : 0;
  batch.draws.data_ptr<int64_t>()[owner] = static_cast<int64_t>(Random{key}.bits() >> 32U);
  std::fill_n(batch.owners.data_ptr<int64_t>() + first_slice, depth, owner);

  const int64_t channels = host.tables.rows.size(0) / batch.owners.size(0);
  auto* rows = host.tables.rows.data_ptr<int64_t>() + first_slice * channels;
  auto* transforms = static_cast<SliceTransform*>(host.tables.transforms.data_ptr()) + first_slice * channels;
  int64_t first_row = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t own_series = dataset_.series_are_channels ? channel : series;
    CachedStack own = dataset_.stacks[exam][own_series];
    if (own.depth == 0) {
      // A missing series is black, whichever rows stand in for it.
      own = stack;
      own.scale = own.offset = 0;
    } else if (channel == 0 || dataset_.series_are_channels) {
      first_row = store_.streams() ? std::exchange(staged, staged + own.depth) : store_.resident_row(exam, own_series);
      if (store_.streams()) store_.stage(exam, own_series, host.voxels, first_row);
    }
    own.plane = stack.plane;
    const SliceTransform transform = draw_transform(own, options_.augment, random);
    const int64_t shift = dataset_.series_are_channels ? 0 : channel - channels / 2;
    for (int slice = 0; slice < depth; ++slice) {
      rows[slice * channels + channel] = first_row + std::clamp<int64_t>(chosen[slice] + shift, 0, stack.depth - 1);
      transforms[slice * channels + channel] = transform;
    }
  }
  note_sizes(batch, owner, stack, depth, *transforms);

  const int64_t labels = batch.slice_labels.size(1);
  if (labels == 0 || dataset_.slice_labels.values[exam][series].empty()) return;
  for (int slice = 0; slice < depth; ++slice) {
    std::copy_n(&dataset_.slice_labels.values[exam][series][chosen[slice] * labels], labels,
                batch.slice_labels.data_ptr<float>() + (first_slice + slice) * labels);
  }
}

Collated Collator::collate(const Pack& pack, int epoch) const {
  BatchShape shape = shape_for(dataset_, store_.size(), options_.adjacent && !options_.features.defined());
  shape.slots = planner_.slots();
  const int64_t channels = shape.channels;
  const bool packed = planner_.batching() == Batching::packed;
  std::vector<std::vector<CachedStack>> samples;
  ExamDepth all{.stacks = 0};
  int64_t stored_slices = 0;
  for (const int exam : pack) {
    const ExamDepth depth =
        depth_of(samples.emplace_back(sample_stacks(dataset_, exam, options_.sampling, options_.seed, epoch)));
    all = {all.slices + depth.slices, std::max(all.longest, depth.longest), all.stacks + depth.stacks};
    for (size_t series = 0; series < dataset_.stacks[exam].size(); ++series)
      stored_slices +=
          dataset_.series_are_channels || samples.back()[series].depth > 0 ? dataset_.stacks[exam][series].depth : 0;
  }

  shape.slices = packed ? with_filler(all.slices) : int64_t{all.stacks} * all.longest;
  Collated host{.tables = {shape, all.slices, options_.device}, .padded = !packed && shape.slices > all.slices};
  if (store_.streams()) host.voxels = store_.staging(stored_slices);
  clear(host.tables);
  Batch& batch = host.tables.batch;
  batch.exams = pack;

  auto* rows = host.tables.rows.data_ptr<int64_t>();
  auto* transforms = static_cast<SliceTransform*>(host.tables.transforms.data_ptr());
  auto* unpadded = batch.unpadded.data_ptr<int64_t>();
  int64_t slice = 0;
  int64_t staged = 0;
  for (int64_t slot = 0; slot < std::ssize(pack); ++slot) {
    const int exam = pack[slot];
    fill_slot(batch, slot, dataset_.manifest, exam);
    for (int64_t series = 0; series < shape.series; ++series) {
      const int depth = samples[slot][series].depth;
      const int64_t owner = slot * shape.series + series;
      batch.offsets.data_ptr<int64_t>()[owner] = slice;
      batch.depths.data_ptr<int64_t>()[owner] = depth;
      if (depth == 0) continue;
      add_stack(host, exam, series, epoch, {owner, slice, depth}, staged);
      for (int own = 0; own < depth; ++own) *unpadded++ = slice++;
      if (!packed) slice += all.longest - depth;
    }
  }
  // Filler repeats slices from all over the pack, so that BatchNorm's statistics hardly move.
  for (int64_t filler = slice; filler < shape.slices; ++filler) {
    const int64_t source = (2 * (filler - slice) + 1) * slice / (2 * (shape.slices - slice));
    std::copy_n(rows + source * channels, channels, rows + filler * channels);
    std::copy_n(transforms + source * channels, channels, transforms + filler * channels);
  }
  return host;
}

Collated Collator::upload(const Collated& host) const {
  const at::Device device = options_.device;
  Collated moved{host.tables.on(device), store_.resident(), host.padded, host.stacks};
  if (store_.streams())
    moved.voxels = {mri::upload(host.voxels.slices, device), mri::upload(host.voxels.masks, device)};
  if (!host.padded) moved.tables.batch.unpadded = at::Tensor();
  return moved;
}

}  // namespace mri
