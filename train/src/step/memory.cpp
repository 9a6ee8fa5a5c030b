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

double bytes_free(const Room& room) {
  const Hardware& hardware = room.hardware;
  // On a GPU the limit binds the allocator, and so counts all that it holds already.
  const int64_t held = room.limit_gb && hardware.held_bytes ? hardware.held_bytes(hardware.device) : 0;
  const double all = room.limit_gb ? *room.limit_gb * 1e9
                     : hardware.device.is_cuda()
                         ? static_cast<double>(cuda::free_bytes(hardware.device))
                         : static_cast<double>(available_host_bytes()) / hardware.group.size_on_host;
  return all - static_cast<double>(held + room.reserved_bytes);
}

Fits estimate_on_cpu(Learner& learner, const BatchShape& shape, const Hardware& hardware, double room) {
  Model& model = learner.model;
  const OutputsLoss loss = shape.masks ? learner.loss : OutputsLoss();
  const Snapshot statistics(model.buffers());
  const auto [kept_for_one, peak_for_one] = forward_bytes(model, loss, shape, 1, hardware);
  const auto [kept_for_two, peak_for_two] = forward_bytes(model, loss, shape, 2, hardware);
  // The backward pass holds a first layer's whole gradient, which is several times what pooling kept of it.
  constexpr int64_t widest_map_per_pixel = 16;
  const int64_t widest_map = widest_map_per_pixel * shape.size * shape.size * c10::elementSize(hardware.precision);
  const int64_t per_slice = std::max(kept_for_two - kept_for_one, std::min(widest_map, peak_for_two / 2));
  return [=, fixed = peak_for_one](int64_t slices) {
    return cpu_overhead * static_cast<double>(fixed + slices * per_slice) <= room;
  };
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

// Within 3%, since each try on a GPU takes a step's time.
int64_t most_that_fits(int64_t fitting, int64_t too_many, const Fits& fits) {
  while (too_many - fitting > 1 + fitting / 32) {
    const int64_t middle = (fitting + too_many) / 2;
    (fits(middle) ? fitting : too_many) = middle;
  }
  return fitting;
}

}  // namespace

Fits memory_trial(Learner& learner, const BatchShape& shape, const Hardware& hardware, std::optional<double> limit_gb,
                  int64_t reserved_bytes) {
  learner.model.train();
  if (hardware.device.is_cpu())
    return estimate_on_cpu(learner, shape, hardware, bytes_free({hardware, limit_gb, reserved_bytes}));
  if (!hardware.device.is_cuda()) return [](int64_t /*slices*/) { return true; };
  if (limit_gb) cuda::limit_memory(hardware.device, static_cast<int64_t>(*limit_gb * 1e9));
  return [=, &learner](int64_t slices) { return try_on_cuda(learner, shape, slices, hardware, reserved_bytes); };
}

void fit_steps_in_memory(const std::vector<ExamDepth>& training, const Fits& fits, FitOptions& options, Log& log,
                         bool with_graph) {
  const Planner planner(training, options.plan);
  const int deepest_exam = std::ranges::max(training, {}, &ExamDepth::slices).slices;
  const int64_t wanted = std::max<int64_t>(largest_step(training, planner), deepest_exam);
  // A graph keeps a step's memory to itself, and odd packs need as much again.
  const int copies = with_graph && options.shrink_to_fit && fits(int64_t{2} * deepest_exam) ? 2 : 1;
  if (fits(copies * wanted)) return;
  if (!fits(deepest_exam) && options.data.segment && fits(1)) {
    throw Error(fmt::format(
        "A step on {} slices of one exam does not fit in memory. --train-slices {} would, or lower --size. --memory "
        "overrides the amount that counts as free.",
        deepest_exam,
        std::max<int64_t>(
            1, most_that_fits(1, deepest_exam, fits) / std::max<int64_t>(1, std::ssize(options.data.mask_series)))));
  }
  if (!fits(deepest_exam)) {
    throw Error(
        fmt::format("The deepest exam's {} slices do not fit in memory, even alone. Lower --size, or use fewer "
                    "--series or a smaller --encoder. --memory overrides the amount that counts as free.",
                    deepest_exam));
  }
  const int64_t most = most_that_fits(deepest_exam, wanted, [&](int64_t slices) { return fits(copies * slices); });
  if (planner.batching() != Batching::packed || !options.shrink_to_fit) {
    throw Error(
        fmt::format("A step of {} slices does not fit in memory. With --batching packed, --slice-budget {} would, "
                    "and --slice-budget auto also keeps the effective batch by accumulating gradients.",
                    wanted, most));
  }
  const auto parts = static_cast<int>((wanted + most - 1) / most);
  options.plan.slice_budget = static_cast<int>((wanted + parts - 1) / parts);
  options.learning.accumulate = options.learning.accumulate.value_or(1) * parts;
  log.note(fmt::format("Memory: {} slices do not fit at once, so each update sums {} packs of {}", wanted,
                       *options.learning.accumulate, *options.plan.slice_budget));
}

int64_t slices_to_evaluate_at_once(Model& model, const ModelDescription& description, const Dataset& dataset,
                                   const std::vector<int>& exams, const PlanOptions& plan, const Room& room) {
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
      10 * shape.channels + 2 + (description.members > 1 ? 12 : 8) * (1 + description.mask_classes);
  // And on the host, for a scan: two masks, the file of one, and the distances between them.
  const int64_t per_voxel = 12 + (room.keeps_probabilities ? 4 * description.mask_classes : 0);
  const auto held = static_cast<double>(slices * size * size * per_pixel +
                                        (room.hardware.device.is_cpu() ? scan_voxels * per_voxel : 0));
  model.eval();
  autotune(false);  // whose workspace would count as the slices'
  const at::NoGradGuard no_grad;
  const double per_slice =
      cpu_overhead * static_cast<double>(forward_bytes(model, {}, shape, 2, room.hardware).second + 1) / 2;

  const int64_t margin = slices_in_view(description);
  const int64_t least = description.normalises_by_stack ? slices : std::min(slices, 2 * margin + 1 + margin / 2);
  const double needed = held + per_slice * static_cast<double>(least), free = bytes_free(room);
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
  if (room.hardware.device.is_cpu() && 2 * (held + per_slice * static_cast<double>(at_once)) > free)
    give_back_large_blocks();
  return most;
}

}  // namespace mri
