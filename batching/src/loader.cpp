#include "mri/batching/loader.h"

#include <chrono>

#include "batching/src/collate.h"
#include "batching/src/cuda/cuda.h"
#include "batching/src/prefetcher.h"
#include "batching/src/render/render.h"
#include "mri/volumes/error.h"

namespace mri {
namespace {

// Enough queued steps to keep a GPU busy through a hiccup on the host.
constexpr int most_steps_in_flight = 4;

}  // namespace

struct Loader::State {
  State(const Dataset& dataset, std::vector<int> chosen, const LoaderOptions& given, Log& log)
      : options(given),
        exams(std::move(chosen)),
        planner(depths_of(dataset, exams), options.plan),
        collator(dataset, exams, planner, options),
        render(checked_render(fused_render(options.device), collator.bank_options(), collator.size(), options.precision,
                              log)),
        prefetcher([this] { return next_job(); }, options.workers, options.workers + 1) {
    if (options.device.is_cuda() && !options.resident) limit_lead = cuda::limit_lead(most_steps_in_flight);
  }

  Prefetcher<HostBatch>::Job next_job() {
    if (packs_handed_out == plan.size()) {
      ++epoch;
      plan = planner.plan(options.training ? options.seed : 0, options.training ? epoch : 0);
      packs_handed_out = 0;
    }
    Pack pack = plan[packs_handed_out++];
    return [this, pack = std::move(pack), of_epoch = epoch, last = packs_handed_out == plan.size()] {
      // Pinning memory would otherwise open a context on the first GPU.
      const c10::DeviceGuard guard(options.device);
      HostBatch host = collator.collate(pack, of_epoch);
      host.ends_epoch = last;
      return host;
    };
  }

  LoaderOptions options;
  std::vector<int> exams;
  Planner planner;
  Collator collator;
  Render render;

  // The threads' position.
  int epoch = 0;
  Plan plan;
  size_t packs_handed_out = 0;

  // The consumer's.
  bool epoch_ended = false;
  std::chrono::duration<double> waited{};
  std::function<void()> limit_lead;

  Prefetcher<HostBatch> prefetcher;  // last, since its threads use the rest
};

Loader::Loader(const Dataset& dataset, std::vector<int> exams, const LoaderOptions& options, Log& log) {
  if (options.workers < 1) throw Error("A loader needs at least one worker.");
  state_ = std::make_unique<State>(dataset, std::move(exams), options, log);
}

Loader::~Loader() = default;

std::optional<Batch> Loader::next(const std::function<void(std::string_view)>& lap) {
  State& state = *state_;
  if (std::exchange(state.epoch_ended, false)) return std::nullopt;
  if (state.limit_lead) state.limit_lead();

  const auto start = std::chrono::steady_clock::now();
  HostBatch host = state.prefetcher.take();
  state.waited += std::chrono::steady_clock::now() - start;
  state.epoch_ended = host.ends_epoch;
  if (lap) lap("read");

  auto [batch, bank, rows, transforms] = state.collator.upload(std::move(host));
  if (lap) lap("copy");
  batch.slices = state.render(bank, rows, transforms, state.options.precision);
  if (lap) lap("augment");
  return std::move(batch);
}

const Planner& Loader::planner() const { return state_->planner; }

const std::vector<int>& Loader::exams() const { return state_->exams; }

double Loader::seconds_waited() const { return state_->waited.count(); }

}  // namespace mri
