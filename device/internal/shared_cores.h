#pragma once

// Threads that compute wait for each other hundreds of times a step, and spin while they do. If another program keeps
// one of them from its core, the rest spin through a time slice at each wait, and a run crawls.

#include "mri/base/log.h"

namespace mri {

/// Up to `most`, for `cores` of which other programs keep `taken` busy.
int threads_for_free_cores(int most, int cores, double taken);

/// While it lives, libtorch computes with as many of its threads as there are cores free for.
class SharedCores {
 public:
  SharedCores();
  SharedCores(const SharedCores&) = delete;
  SharedCores& operator=(const SharedCores&) = delete;
  ~SharedCores();

  /// Between steps, on the thread that computes. Most calls only read the clock.
  void adapt(Log& log);

 private:
  // In seconds. The machine's are summed over the cores that this process may use.
  struct Times {
    double wall = 0, own = 0, own_user = 0;
    double all = 0, busy = 0, user = 0;
  };

  static Times read_times();

  int most_, cores_;
  Times last_;
  double taken_before_ = 0;
  bool has_told_ = false;
};

}  // namespace mri
