#include "train/src/step/memory.h"

#include <c10/util/ThreadLocalDebugInfo.h>
#include <fmt/format.h>

#include <algorithm>

#include "device/internal/host.h"
#include "volumes/internal/cache/entry.h"

namespace mri {
namespace {

// The backward pass and the allocator's gaps, on top of the forward pass's peak.
constexpr double cpu_overhead = 1.5;
// A trial's margin for gaps in the GPU's allocator, which grow as shapes vary.
constexpr double cuda_overhead = 1.05;

// libtorch reports this thread's allocations here, as it would to its profiler.
struct PeakMeter : c10::MemoryReportingInfoBase {
  void reportMemoryUsage(void* /*address*/, int64_t change, size_t /*allocated*/, size_t /*reserved*/,
                         c10::Device /*device*/) override {
    held += change;
    peak = std::max(peak, held);
  }
  [[nodiscard]] bool memoryProfilingEnabled() const override { return true; }

  int64_t held = 0;
  int64_t peak = 0;
};

// What a forward pass keeps for the backward one, and its peak.
std::pair<int64_t, int64_t> forward_bytes(Model& model, const OutputsLoss& loss, BatchShape shape, int64_t slices,
                                          const Hardware& hardware) {
  shape.slices = slices;
  const auto meter = std::make_shared<PeakMeter>();
  const c10::DebugInfoGuard guard(c10::DebugInfoKind::PROFILER_STATE, meter);
  const Batch batch = trial_batch(shape, hardware, 0);
  const Outputs outputs = model.outputs(batch);
  const at::Tensor summed = loss ? loss(outputs, batch) : at::Tensor();
  return {meter->held, meter->peak};
}

// What a step takes for one slice, and for each further one.
std::pair<double, double> step_bytes(Learner& learner, const BatchShape& shape, const Hardware& hardware) {
  Model& model = learner.model;
  const OutputsLoss loss = shape.masks ? learner.loss : OutputsLoss();
  const Snapshot statistics(model.buffers());
  const auto [kept_for_one, peak_for_one] = forward_bytes(model, loss, shape, 1, hardware);
  const auto [kept_for_two, peak_for_two] = forward_bytes(model, loss, shape, 2, hardware);
  // The backward pass holds a first layer's whole gradient, which is several times what pooling kept of it.
  constexpr int64_t widest_map_per_pixel = 16;
  const int64_t widest_map = widest_map_per_pixel * shape.size * shape.size * c10::elementSize(hardware.precision);
  const int64_t per_slice = std::max(kept_for_two - kept_for_one, std::min(widest_map, peak_for_two / 2));
  return {cpu_overhead * static_cast<double>(peak_for_one), cpu_overhead * static_cast<double>(per_slice)};
}

bool try_on_cuda(Learner& learner, BatchShape shape, int64_t slices, const Hardware& hardware, int64_t reserved_bytes) {
  // Never the packs' own shape either, for which cuDNN would remember its untuned choice.
  shape.slices = static_cast<int64_t>(static_cast<double>(slices) * cuda_overhead) + 1;
  autotune(false);
  bool fits = true;
  try {
    const Snapshot before(learner.all_tensors());
    const at::Tensor reserved = at::empty({reserved_bytes}, at::TensorOptions(hardware.device).dtype(at::kByte));
    learner.add_gradient(trial_batch(shape, hardware, 0));
  } catch (const c10::Error& error) {
    if (!is_out_of_memory(error)) throw;
    fits = false;
  }
  cuda::release_cached_memory();
  return fits;
}

}  // namespace

Fits memory_trial(Learner& learner, const BatchShape& shape, const Hardware& hardware, std::optional<double> limit_gb,
                  int64_t reserved_bytes) {
  learner.model.train();
  if (hardware.device.is_cpu()) {
    const double free = MemoryBudget{hardware, limit_gb, reserved_bytes}.free_bytes();
    return [free, bytes = step_bytes(learner, shape, hardware)](int64_t slices) {
      return bytes.first + static_cast<double>(slices) * bytes.second <= free;
    };
  }
  if (!hardware.device.is_cuda()) return [](int64_t /*slices*/) { return true; };
  if (limit_gb) cuda::limit_memory(hardware.device, static_cast<int64_t>(*limit_gb * 1e9));
  return [=, &learner](int64_t slices) { return try_on_cuda(learner, shape, slices, hardware, reserved_bytes); };
}

int64_t largest_step(std::vector<ExamDepth> depths, const Planner& planner) {
  std::ranges::sort(depths, std::greater{}, &ExamDepth::slices);
  int64_t slices = 0;
  for (int exam = 0; exam < std::min<int64_t>(planner.slots(), std::ssize(depths)); ++exam)
    slices += depths[exam].slices;
  if (planner.batching() != Batching::packed) return slices;
  int64_t all = 0;
  for (const ExamDepth& depth : depths) all += depth.slices;
  return std::min<int64_t>(all, planner.slice_budget());
}

// Each try on a GPU takes a step's time.
int64_t most_slices_that_fit(int64_t limit, const Fits& fits) {
  if (fits(limit)) return limit;
  int64_t fitting = 0;
  while (limit - fitting > 1 + fitting / 32) {
    const int64_t middle = (fitting + limit) / 2;
    (fits(middle) ? fitting : limit) = middle;
  }
  return fitting;
}

double bytes_a_slice(Learner& learner, const BatchShape& shape, const Hardware& hardware) {
  return step_bytes(learner, shape, hardware).second;
}

double MemoryBudget::free_bytes() const {
  // On a GPU the limit binds the allocator, and so counts all that it holds already.
  const int64_t held = limit_gb && hardware.held_bytes ? hardware.held_bytes(hardware.device) : 0;
  const double all = limit_gb ? *limit_gb * 1e9
                     : hardware.device.is_cuda()
                         ? static_cast<double>(cuda::free_bytes(hardware.device))
                         : static_cast<double>(available_host_bytes()) / hardware.group.size_on_host;
  return all - static_cast<double>(held + reserved_bytes);
}

int64_t slices_to_evaluate_at_once(Model& model, const ModelDescription& description, const Dataset& dataset,
                                   const std::vector<int>& exams, const PlanOptions& plan, const MemoryBudget& budget) {
  if (description.mask_classes == 0 || exams.empty()) return model.slices_at_once;
  const std::vector<ExamDepth> depths = depths_of(dataset, exams);
  const int64_t deepest = std::ranges::max(depths, {}, &ExamDepth::slices).slices;
  const int64_t slices = std::max(deepest, largest_step(depths, Planner(depths, plan)));
  int64_t size = 0, scan_voxels = 0;
  for (const int exam : exams) {
    const CachedStack& stack = *std::ranges::max_element(dataset.stacks[exam], {}, &CachedStack::depth);
    size = stack.size;
    scan_voxels = std::max(scan_voxels, entry_of(stack).provenance.source.voxel_count());
  }
  const BatchShape shape = shape_for(dataset, size, description.channels == 3);

  // What is held for a whole batch: its slices as stored and as rendered, its masks, its logits and their sum.
  const int64_t per_pixel =
      10 * shape.channels + 2 +
      ((description.members > 1 ? 12 : 8) + (description.cascade > 1 ? 8 : 0)) * (1 + description.mask_classes);
  // And on the host, for a scan: two masks, the file of one, and the distances between them.
  const int64_t per_voxel = 12 + (budget.keeps_probabilities ? 4 * description.mask_classes : 0);
  const auto held = static_cast<double>(slices * size * size * per_pixel +
                                        (budget.hardware.device.is_cpu() ? scan_voxels * per_voxel : 0));
  model.eval();
  autotune(false);  // whose workspace would count as the slices'
  const at::NoGradGuard no_grad;
  const double per_slice =
      cpu_overhead * static_cast<double>(forward_bytes(model, {}, shape, 2, budget.hardware).second + 1) / 2;

  const int64_t margin = model.slices_in_view();
  const int64_t least = description.normalises_by_stack ? slices : std::min(slices, 2 * margin + 1 + margin / 2);
  const double needed = held + per_slice * static_cast<double>(least), free = budget.free_bytes();
  if (needed > free) {
    throw Error(
        fmt::format("Predicting {} slices of {} pixels a side needs {:.2g} GB, and there are {:.2g}. Train with a "
                    "lower --size{}{}. "
                    "--memory overrides the amount that counts as free.",
                    slices, size, needed / 1e9, std::max(0.0, free) / 1e9,
                    description.normalises_by_stack ? " or with --unet-norm batch" : "",
                    slices > deepest ? ", or lower --batch-size" : ""));
  }
  // Beyond this, the slabs' overlap costs less than fetching more memory.
  const int64_t enough = std::max(8 * margin, (int64_t{1} << 24) / (size * size)) + 1;
  const auto most = static_cast<int64_t>(std::min(static_cast<double>(enough), (free - held) / per_slice));
  const int64_t at_once = std::clamp(most, least, slices);
  if (budget.hardware.device.is_cpu() && 2 * (held + per_slice * static_cast<double>(at_once)) > free)
    give_back_large_blocks();
  return most;
}

}  // namespace mri
