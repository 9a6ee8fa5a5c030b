#include "batching/internal/slice_store.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "device/internal/memory.h"

namespace mri {
namespace {

// One 16-bit stack makes the whole store 16 bits wide.
int bytes_per_voxel(const Dataset& dataset, const std::vector<int>& exams) {
  int bytes = 1;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset.stacks[exam])
      bytes = std::max(bytes, stack.depth > 0 ? stack.bytes_per_voxel : 1);
  }
  return bytes;
}

void copy_slices(const CachedStack& stack, const at::Tensor& store, int64_t first_row) {
  const MappedStack mapped(stack);
  const std::span<const std::byte> voxels = mapped.voxels();
  const int64_t first = first_row * store.stride(0);
  if (stack.bytes_per_voxel == store.element_size()) {
    std::memcpy(static_cast<std::byte*>(store.data_ptr()) + first * store.element_size(), voxels.data(), voxels.size());
  } else {
    std::copy_n(reinterpret_cast<const uint8_t*>(voxels.data()), voxels.size(), store.data_ptr<int16_t>() + first);
  }
}

void copy_classes(const CachedStack& mask, const std::vector<int>& values, uint8_t* classes) {
  const MappedStack mapped(mask);
  for (int64_t voxel = 0; voxel < mask.voxel_count(); ++voxel) {
    if (const int value = mapped.stored(voxel); value != 0)
      classes[voxel] = value == unknown_voxel
                           ? unknown_class
                           : static_cast<uint8_t>(std::ranges::upper_bound(values, value) - values.begin());
  }
}

}  // namespace

StackMask mask_of(const Dataset& dataset, int exam, int64_t series) {
  return dataset.stack_masks.empty() ? StackMask{} : dataset.stack_masks[exam][series];
}

at::Tensor greys_of(const CachedStack& stack) {
  const MappedStack mapped(stack);
  const at::Tensor stored =
      at::empty({stack.depth, stack.size, stack.size}, stack.bytes_per_voxel == 1 ? at::kByte : at::kShort);
  std::memcpy(stored.data_ptr(), mapped.voxels().data(), stored.nbytes());
  return stored.to(at::kFloat).mul_(stack.scale).add_(stack.offset);
}

int64_t resident_bytes(const Dataset& dataset, const std::vector<int>& exams) {
  int64_t voxels = 0;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset.stacks[exam]) voxels += stack.voxel_count();
  }
  return voxels * (bytes_per_voxel(dataset, exams) + (dataset.stack_masks.empty() ? 0 : 1));
}

SliceStore::SliceStore(const Dataset& dataset, const std::vector<int>& exams, const LoaderOptions& options)
    : dataset_(dataset),
      device_(options.device),
      stored_(bytes_per_voxel(dataset, exams) == 1 ? at::kByte : at::kShort),
      size_(std::ranges::max(dataset.stacks[exams.front()], {}, &CachedStack::depth).size) {
  if (options.features.defined()) {
    std::vector<int> all(dataset.stacks.size());
    std::iota(all.begin(), all.end(), 0);
    number_rows(all);
    return;
  }
  if (!options.resident) return;
  resident_.slices = at::empty({number_rows(exams), size_, size_}, this->options());
  if (!dataset.stack_masks.empty()) resident_.masks = at::empty_like(resident_.slices, at::kByte);
  for (const int exam : exams) {
    for (int64_t series = 0; series < std::ssize(dataset.stacks[exam]); ++series) {
      const int depth = dataset.stacks[exam][series].depth;
      if (depth == 0) continue;
      const StoredRows staged = staging(depth);
      stage(exam, series, staged, 0);
      resident_.slices.narrow(0, resident_row(exam, series), depth).copy_(staged.slices);
      if (staged.masks.defined()) resident_.masks.narrow(0, resident_row(exam, series), depth).copy_(staged.masks);
    }
  }
}

int64_t SliceStore::number_rows(const std::vector<int>& exams) {
  first_rows_.resize(dataset_.stacks.size());
  int64_t rows = 0;
  for (const int exam : exams) {
    for (const CachedStack& stack : dataset_.stacks[exam])
      first_rows_[exam].push_back(std::exchange(rows, rows + stack.depth));
  }
  return rows;
}

StoredRows SliceStore::staging(int64_t rows) const {
  return {host_tensor({rows, size_, size_}, stored_, device_),
          dataset_.stack_masks.empty() ? at::Tensor() : host_tensor({rows, size_, size_}, at::kByte, device_)};
}

void SliceStore::stage(int exam, int64_t series, const StoredRows& target, int64_t first_row) const {
  const CachedStack& stack = dataset_.stacks[exam][series];
  copy_slices(stack, target.slices, first_row);
  if (!target.masks.defined()) return;
  uint8_t* classes = target.masks.data_ptr<uint8_t>() + first_row * target.masks.stride(0);
  std::fill_n(classes, stack.voxel_count(), 0);
  copy_classes(mask_of(dataset_, exam, series).stack, dataset_.mask_values, classes);
}

}  // namespace mri
