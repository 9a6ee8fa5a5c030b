#pragma once

#include <optional>
#include <vector>

#include "train/src/step/learner.h"
#include "train/src/targets/task.h"

namespace mri {

/// What all passes of a trainer share. Each part must outlive them.
struct PassSetting {
  const Dataset& dataset;
  const Task& task;
  const Hardware& hardware;
  const Extensions& extensions;
  Log& log;
};

/// Accumulates one pass over a loader on the device, and reads it back once, in finish(). Every process walks through
/// all packs, and gets the batches of its own.
class Pass {
 public:
  /// The loader must stand at `first_pack` of `epoch`.
  Pass(const PassSetting& setting, Loader& loader, int epoch, int first_pack, std::string activity);

  /// Moves on by one pack. Also lets cuDNN tune for its batch, if that has the fixed shape.
  std::optional<Batch> next(const Lap& lap = {});
  /// For the batch that next() gave last.
  void add(const Batch& batch, const StepOutput& output, bool training);
  /// Charges the optimiser's fault, if it has one, to the pack that next() passed last.
  void add_fault(const at::Tensor& fault);

  [[nodiscard]] int epoch() const { return epoch_; }
  [[nodiscard]] int packs_done() const { return packs_done_; }
  [[nodiscard]] bool done() const { return packs_done_ == std::ssize(plan_); }
  /// The share of the exams that the first so many packs hold.
  [[nodiscard]] double share_of(int packs) const;

  /// The sums so far over all processes, on the host. Throws NotFinite if a loss was not; `packs_a_step` is for its
  /// message.
  NamedTensors tally(int packs_a_step);
  /// Takes up an interrupted pass's tally.
  void resume(const NamedTensors& saved);
  static double seconds_in(const NamedTensors& tally);
  PassFigures finish(int packs_a_step = 1);

 private:
  PassSetting setting_;
  Loader& loader_;
  int epoch_;
  int packs_done_;
  std::string activity_;
  Plan plan_;
  std::vector<int> exams_;       // of all packs, in turn
  std::vector<int64_t> starts_;  // of each pack in exams_, and the end
  at::Tensor rows_, losses_;
  enum Count { real_slices, batch_slices, seconds, seconds_waited };
  std::array<double, 4> counts_{};
  Stopwatch stopwatch_;
  double waited_before_;
};

class NotFinite : public Error {
 public:
  using Error::Error;
};

}  // namespace mri
