#include "mri/batching/loader.h"

#include <chrono>

#include "batching/internal/sampling.h"
#include "batching/src/collate.h"
#include "batching/src/prefetcher.h"
#include "batching/src/render/render.h"
#include "device/internal/cuda/cuda.h"
#include "mri/base/error.h"

namespace mri {
namespace {

// Enough queued steps to keep a GPU busy through a hiccup on the host.
constexpr int most_steps_in_flight = 4;

}  // namespace

struct Loader::State {
  State(const Dataset& data, std::vector<int> chosen, LoaderOptions given, Log& log)
      : dataset(data),
        options(std::move(given)),
        exams(std::move(chosen)),
        planner(deepest_samples(dataset, exams, options.sampling), options.plan),
        collator(dataset, exams, planner, options),
        render(checked_render(fused_render(options.device), collator.store().options(), collator.store().size(),
                              options.precision, log)),
        artefacts(options.augment, dataset.series_are_channels, collator.store().size(), options.device),
        epoch(options.first_epoch),
        plan(plan_of(epoch)),
        next_pack(options.first_pack +
                  (options.rank + options.ranks - options.first_pack % options.ranks) % options.ranks),
        prefetcher([this] { return next_job(); }, options.workers, options.workers + 2) {
    if (options.device.is_cuda()) limit_lead = cuda::limit_lead(most_steps_in_flight);
  }

  [[nodiscard]] Plan plan_of(int number) const {
    Plan packs;
    if (options.sampling.drop_series > 0) {
      std::vector<ExamDepth> depths;
      depths.reserve(exams.size());
      for (const int exam : exams)
        depths.push_back(depth_of(sample_stacks(dataset, exam, options.sampling, options.seed, number)));
      packs = planner.plan(options.seed, number, depths);
    } else {
      packs = options.training ? planner.plan(options.seed, number) : planner.plan(0, 0);
    }
    for (Pack& pack : packs) {
      for (int& position : pack) position = exams[position];
    }
    return packs;
  }

  // A job without a batch marks the end of an epoch.
  Prefetcher<std::optional<Collated>>::Job next_job() {
    if (next_pack >= std::ssize(plan)) {
      plan = plan_of(++epoch);
      next_pack = options.rank;
      return [] { return std::nullopt; };
    }
    return [this, pack = plan[std::exchange(next_pack, next_pack + options.ranks)], of_epoch = epoch] {
      // Pinning memory would otherwise open a context on the first GPU.
      const c10::DeviceGuard guard(options.device);
      return collator.collate(pack, of_epoch);
    };
  }

  [[nodiscard]] Batch finish(Collated uploaded) const {
    Batch& batch = uploaded.tables.batch;
    const StoredRows& voxels = uploaded.voxels;
    const at::Tensor& rows = uploaded.tables.rows;
    const at::Tensor& transforms = uploaded.tables.transforms;
    if (options.features.defined()) {
      batch.slices = options.features.index_select(0, rows);
      return std::move(batch);
    }
    const int64_t channels = rows.size(0) / batch.owners.size(0);
    batch.slices = render(voxels.slices, rows, transforms, options.precision);
    if (channels > 1) {
      batch.slices = batch.slices.view({-1, channels, batch.slices.size(2), batch.slices.size(3)})
                         .contiguous(at::MemoryFormat::ChannelsLast);
    }
    if (voxels.masks.defined()) {
      const auto own = [&](const at::Tensor& table) {
        return table.unflatten(0, {-1, channels}).select(1, dataset.series_are_channels ? 0 : channels / 2);
      };
      batch.masks = voxels.masks.index_select(0, own(rows));
      if (options.augment.enabled) batch.masks = warp_masks(batch.masks, own(transforms));
    }
    artefacts(batch, uploaded.stacks);
    return std::move(batch);
  }

  const Dataset& dataset;
  LoaderOptions options;
  std::vector<int> exams;
  Planner planner;
  Collator collator;
  Render render;
  Artefacts artefacts;

  // The threads' position.
  int epoch;
  Plan plan;
  int next_pack;

  // The consumer's.
  std::chrono::duration<double> waited{};
  std::function<void()> limit_lead;

  Prefetcher<std::optional<Collated>> prefetcher;  // last, since its threads use the rest
};

Loader::Loader(const Dataset& dataset, std::vector<int> exams, const LoaderOptions& options, Log& log) {
  if (options.workers < 1) throw Error("A loader needs at least one worker.");
  if (options.rank < 0 || options.rank >= options.ranks) throw Error("A loader's rank must be from 0 to ranks - 1.");
  LoaderOptions used = options;
  if (!options.training) {
    used.augment.enabled = false;
    used.sampling = {};
  }
  state_ = std::make_unique<State>(dataset, std::move(exams), std::move(used), log);
}

Loader::~Loader() = default;

std::optional<Batch> Loader::next(const std::function<void(std::string_view)>& lap) {
  State& state = *state_;
  if (state.limit_lead) state.limit_lead();

  const auto start = std::chrono::steady_clock::now();
  std::optional<Collated> host = state.prefetcher.take();
  state.waited += std::chrono::steady_clock::now() - start;
  if (!host) return std::nullopt;
  if (lap) lap("read");

  Collated uploaded = state.collator.upload(*host);
  if (lap) lap("copy");
  Batch batch = state.finish(std::move(uploaded));
  if (lap) lap("augment");
  return batch;
}

Plan Loader::plan(int epoch) const { return state_->plan_of(epoch); }

const Planner& Loader::planner() const { return state_->planner; }

const std::vector<int>& Loader::exams() const { return state_->exams; }

double Loader::seconds_waited() const { return state_->waited.count(); }

}  // namespace mri
