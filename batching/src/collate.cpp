#include "batching/src/collate.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "batching/internal/augment.h"
#include "device/internal/cuda/cuda.h"
#include "batching/internal/sampling.h"

namespace mri {
namespace {

// Live BatchNorm sees filler, so there must be little of it.
constexpr double most_filler = 0.03;
// cuDNN plans every convolution anew for each size, which takes the host longer than an eighth of a step takes a GPU.
constexpr int64_t pack_sizes = 8;

}  // namespace

Collator::Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner,
                   const LoaderOptions& options)
    : dataset_(dataset),
      planner_(planner),
      options_(options),
      series_(std::ssize(dataset.manifest.series)),
      labels_(std::ssize(dataset.manifest.labels)),
      channels_(options.adjacent && !options.features.defined() ? 3 : 1),
      store_(dataset, exams, options) {
  for (const int exam : exams) all_slices_ += depth_of(dataset.stacks[exam]).slices;
}

int64_t Collator::with_filler(int64_t slices) const {
  const int64_t budget = planner_.slice_budget();
  if (slices >= budget) return slices;
  const bool nearly_full = static_cast<double>(budget - slices) < most_filler * static_cast<double>(budget);
  if (options_.fixed_shape && nearly_full) return budget;
  if (!options_.few_shapes) return slices;
  // A budget may be far more than there is data, and than fits in memory.
  return std::min(all_slices_, (slices * pack_sizes + budget - 1) / budget * budget / pack_sizes);
}

HostBatch Collator::collate(const Pack& pack, int epoch) const {
  const int64_t slots = planner_.slots();
  const int64_t stacks = slots * series_;
  const bool packed = planner_.batching() == Batching::packed;
  std::vector<std::vector<CachedStack>> samples;
  ExamDepth all{.stacks = 0};
  int64_t stored_slices = 0;
  for (const int exam : pack) {
    const ExamDepth depth =
        depth_of(samples.emplace_back(sample_stacks(dataset_, exam, options_.sampling, options_.seed, epoch)));
    all = {all.slices + depth.slices, std::max(all.longest, depth.longest), all.stacks + depth.stacks};
    for (int64_t series = 0; series < series_; ++series)
      stored_slices += samples.back()[series].depth > 0 ? dataset_.stacks[exam][series].depth : 0;
  }

  HostBatch host;
  host.exams = pack;
  host.slices = packed ? with_filler(all.slices) : int64_t{all.stacks} * all.longest;
  host.real_slices = all.slices;
  host.padded = !packed && host.slices > host.real_slices;
  const int64_t pictures = host.slices * channels_;
  host.integers = host_tensor({pictures + host.slices + 2 * stacks + host.real_slices}, at::kLong, options_.device);
  host.reals = host_tensor({pictures * slice_transform_floats + slots * (labels_ + 1)}, at::kFloat, options_.device);
  if (store_.streams()) host.staged = store_.staging(stored_slices);

  auto* rows = host.integers.data_ptr<int64_t>();
  int64_t* owners = rows + pictures;
  int64_t* offsets = owners + host.slices;
  int64_t* depths = offsets + stacks;
  int64_t* unpadded = depths + stacks;
  auto* transforms = static_cast<SliceTransform*>(host.reals.data_ptr());
  float* labels = host.reals.data_ptr<float>() + pictures * slice_transform_floats;
  float* weights = labels + slots * labels_;
  // Everything starts as blank slices in empty slots.
  std::fill_n(rows, host.integers.numel(), 0);
  std::fill_n(owners, host.slices, stacks);
  std::fill_n(transforms, pictures, SliceTransform{});
  std::fill_n(labels, slots * labels_, std::numeric_limits<float>::quiet_NaN());
  std::fill_n(weights, slots, 0.0F);

  int64_t slice = 0;
  int64_t staged = 0;
  for (int64_t slot = 0; slot < std::ssize(pack); ++slot) {
    const int exam = pack[slot];
    std::ranges::copy(dataset_.manifest.exams[exam].labels, labels + slot * labels_);
    weights[slot] = 1;
    for (int64_t series = 0; series < series_; ++series) {
      const CachedStack& stack = dataset_.stacks[exam][series];
      const int depth = samples[slot][series].depth;
      const int64_t owner = slot * series_ + series;
      offsets[owner] = slice;
      depths[owner] = depth;
      if (depth == 0) continue;
      const int64_t first_row =
          store_.streams() ? std::exchange(staged, staged + stack.depth) : store_.resident_row(exam, series);
      if (store_.streams()) store_.stage(exam, series, host.staged, first_row);
      Random random{options_.seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(exam),
                    static_cast<uint64_t>(series)};
      std::fill_n(transforms + slice * channels_, depth * channels_, draw_transform(stack, options_.augment, random));
      for (const int chosen : sample_slices(stack.depth, depth, random.bits())) {
        for (int64_t channel = 0; channel < channels_; ++channel)
          rows[slice * channels_ + channel] =
              first_row + std::clamp<int64_t>(chosen + channel - channels_ / 2, 0, stack.depth - 1);
        owners[slice] = owner;
        *unpadded++ = slice++;
      }
      if (!packed) slice += all.longest - depth;
    }
  }
  // Filler repeats slices from all over the pack, so that BatchNorm's statistics hardly move.
  for (int64_t filler = slice; filler < host.slices; ++filler) {
    const int64_t source = (2 * (filler - slice) + 1) * slice / (2 * (host.slices - slice));
    std::copy_n(rows + source * channels_, channels_, rows + filler * channels_);
    std::copy_n(transforms + source * channels_, channels_, transforms + filler * channels_);
  }
  return host;
}

Collator::Uploaded Collator::upload(HostBatch host) const {
  const int64_t slots = planner_.slots();
  const int64_t stacks = slots * series_;
  const int64_t pictures = host.slices * channels_;
  const at::Device device = options_.device;
  const auto to_device = [&](const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    return device.is_cuda() ? cuda::upload(tensor, device) : tensor.to(device);
  };
  const auto integers =
      to_device(host.integers).split_with_sizes({pictures, host.slices, stacks, stacks, host.real_slices});
  const auto reals =
      to_device(host.reals).split_with_sizes({pictures * slice_transform_floats, slots * labels_, slots});
  return {.batch = {.slices = {},
                    .owners = integers[1],
                    .offsets = integers[2],
                    .depths = integers[3],
                    .unpadded = host.padded ? integers[4] : at::Tensor(),
                    .labels = reals[1].view({slots, labels_}),
                    .weights = reals[2],
                    .exams = std::move(host.exams),
                    .real_slices = host.real_slices},
          .voxels = store_.streams() ? StoredRows{to_device(host.staged.slices), to_device(host.staged.masks)}
                                    : store_.resident(),
          .rows = integers[0],
          .transforms = reals[0].view({pictures, slice_transform_floats})};
}

Batch without_blanks(Batch batch) {
  const at::Tensor kept = std::exchange(batch.unpadded, {});
  if (!kept.defined()) return batch;
  // Through this view, slices stay channels-last.
  batch.slices = batch.slices.movedim(1, -1).index_select(0, kept).movedim(-1, 1);
  batch.owners = batch.owners.index_select(0, kept);
  batch.offsets = batch.depths.cumsum(0) - batch.depths;
  if (batch.masks.defined()) batch.masks = batch.masks.index_select(0, kept);
  return batch;
}

}  // namespace mri
