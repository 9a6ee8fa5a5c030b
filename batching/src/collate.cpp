#include "batching/src/collate.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "batching/src/augment.h"
#include "batching/src/cuda/cuda.h"

namespace mri {
namespace {

// Live BatchNorm sees filler, so there must be little of it.
constexpr double most_filler = 0.03;

// One 16-bit stack makes the whole bank 16 bits wide.
int bank_bytes_per_voxel(const Dataset& dataset, const std::vector<int>& exams) {
  int bytes = 1;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset.stacks[exam])
      bytes = std::max(bytes, stack.depth > 0 ? stack.bytes_per_voxel : 1);
  }
  return bytes;
}

void copy_to_bank(const CachedStack& stack, const at::Tensor& bank, int64_t first_row) {
  const MappedStack mapped(stack);
  const std::span<const std::byte> voxels = mapped.voxels();
  const int64_t first = first_row * bank.stride(0);
  if (stack.bytes_per_voxel == bank.element_size()) {
    std::memcpy(static_cast<std::byte*>(bank.data_ptr()) + first * bank.element_size(), voxels.data(), voxels.size());
  } else {
    std::copy_n(reinterpret_cast<const uint8_t*>(voxels.data()), voxels.size(), bank.data_ptr<int16_t>() + first);
  }
}

}  // namespace

int64_t resident_bytes(const Dataset& dataset, const std::vector<int>& exams) {
  int64_t voxels = 0;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset.stacks[exam]) voxels += stack.voxel_count();
  }
  return voxels * bank_bytes_per_voxel(dataset, exams);
}

Collator::Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner,
                   const LoaderOptions& options)
    : dataset_(dataset),
      exams_(exams),
      planner_(planner),
      options_(options),
      series_(std::ssize(dataset.manifest.series)),
      labels_(std::ssize(dataset.manifest.labels)),
      stored_(bank_bytes_per_voxel(dataset, exams) == 1 ? at::kByte : at::kShort) {
  options_.augment.enabled &= options.training;
  size_ = std::ranges::max(dataset.stacks[exams.front()], {}, &CachedStack::depth).size;
  if (options.resident) make_resident();
}

void Collator::make_resident() {
  int64_t rows = 0;
  for (const int exam : exams_) {
    first_resident_row_.push_back(rows);
    rows += depth_of(dataset_.stacks[exam]).slices;
  }
  resident_ = at::empty({rows, size_, size_}, bank_options());
  int64_t row = 0;
  for (const int exam : exams_) {
    for (const CachedStack& stack : dataset_.stacks[exam]) {
      if (stack.depth == 0) continue;
      const at::Tensor staged = host_tensor({stack.depth, size_, size_}, stored_);
      copy_to_bank(stack, staged, 0);
      resident_.narrow(0, row, stack.depth).copy_(staged);
      row += stack.depth;
    }
  }
}

// libtorch recycles pinned blocks once their copy has finished, which makes them a ring.
at::Tensor Collator::host_tensor(at::IntArrayRef shape, at::ScalarType type) const {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(options_.device.is_cuda()));
}

int64_t Collator::slices_with_filler(const Pack& pack) const {
  const int64_t slices = planner_.batch_slices(pack);
  if (!options_.fixed_shape || planner_.batching() != Batching::packed) return slices;
  const int64_t budget = planner_.slice_budget();
  return slices < budget && static_cast<double>(budget - slices) < most_filler * static_cast<double>(budget) ? budget
                                                                                                             : slices;
}

HostBatch Collator::collate(const Pack& pack, int epoch) const {
  const int64_t slots = planner_.slots();
  const int64_t stacks = slots * series_;
  const bool packed = planner_.batching() == Batching::packed;
  HostBatch host;
  host.slices = slices_with_filler(pack);
  host.real_slices = planner_.real_slices(pack);
  host.padded = !packed && host.slices > host.real_slices;
  host.integers = host_tensor({2 * host.slices + 2 * stacks + host.real_slices}, at::kLong);
  host.reals = host_tensor({host.slices * slice_transform_floats + slots * (labels_ + 1)}, at::kFloat);
  if (!resident_.defined()) host.bank = host_tensor({host.real_slices, size_, size_}, stored_);

  auto* rows = host.integers.data_ptr<int64_t>();
  int64_t* owners = rows + host.slices;
  int64_t* offsets = owners + host.slices;
  int64_t* depths = offsets + stacks;
  int64_t* unpadded = depths + stacks;
  auto* transforms = static_cast<SliceTransform*>(host.reals.data_ptr());
  float* labels = host.reals.data_ptr<float>() + host.slices * slice_transform_floats;
  float* weights = labels + slots * labels_;
  // Everything starts as blank slices in empty slots.
  std::fill_n(rows, host.integers.numel(), 0);
  std::fill_n(owners, host.slices, stacks);
  std::fill_n(transforms, host.slices, SliceTransform{});
  std::fill_n(labels, slots * labels_, std::numeric_limits<float>::quiet_NaN());
  std::fill_n(weights, slots, 0.0F);

  int longest = 0;
  for (const int position : pack) longest = std::max(longest, depth_of(dataset_.stacks[exams_[position]]).longest);
  int64_t slice = 0;
  int64_t row = 0;
  for (int64_t slot = 0; slot < std::ssize(pack); ++slot) {
    const int exam = exams_[pack[slot]];
    host.exams.push_back(exam);
    std::ranges::copy(dataset_.manifest.exams[exam].labels, labels + slot * labels_);
    weights[slot] = 1;
    if (resident_.defined()) row = first_resident_row_[pack[slot]];
    for (int64_t series = 0; series < series_; ++series) {
      const CachedStack& stack = dataset_.stacks[exam][series];
      const int64_t owner = slot * series_ + series;
      offsets[owner] = slice;
      depths[owner] = stack.depth;
      if (stack.depth == 0) continue;
      if (!resident_.defined()) copy_to_bank(stack, host.bank, row);
      const Random random{options_.seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(exam),
                          static_cast<uint64_t>(series)};
      std::fill_n(transforms + slice, stack.depth, draw_transform(stack, options_.augment, random));
      std::fill_n(owners + slice, stack.depth, owner);
      for (int64_t i = slice; i < slice + stack.depth; ++i) {
        rows[i] = row++;
        *unpadded++ = i;
      }
      slice += packed ? stack.depth : longest;
    }
  }
  // Filler repeats slices from all over the pack, so that BatchNorm's statistics hardly move.
  for (int64_t filler = slice; filler < host.slices; ++filler) {
    const int64_t source = (2 * (filler - slice) + 1) * slice / (2 * (host.slices - slice));
    rows[filler] = rows[source];
    transforms[filler] = transforms[source];
  }
  return host;
}

Collator::Uploaded Collator::upload(HostBatch host) const {
  const int64_t slots = planner_.slots();
  const int64_t stacks = slots * series_;
  const at::Device device = options_.device;
  const auto to_device = [&](const at::Tensor& tensor) {
    return device.is_cuda() ? cuda::upload(tensor, device) : tensor.to(device);
  };
  const auto integers =
      to_device(host.integers).split_with_sizes({host.slices, host.slices, stacks, stacks, host.real_slices});
  const auto reals =
      to_device(host.reals).split_with_sizes({host.slices * slice_transform_floats, slots * labels_, slots});
  return {.batch = {.slices = {},
                    .owners = integers[1],
                    .offsets = integers[2],
                    .depths = integers[3],
                    .unpadded = host.padded ? integers[4] : at::Tensor(),
                    .labels = reals[1].view({slots, labels_}),
                    .weights = reals[2],
                    .exams = std::move(host.exams),
                    .real_slices = host.real_slices},
          .bank = resident_.defined() ? resident_ : to_device(host.bank),
          .rows = integers[0],
          .transforms = reals[0].view({host.slices, slice_transform_floats})};
}

}  // namespace mri
