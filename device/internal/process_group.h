#pragma once

#include <cstdint>

namespace mri {

/// The processes that train together. Made by default, it is this process alone. All must call the same methods in the
/// same order.
struct ProcessGroup {
  /// Those that mpirun or srun started. Without a launcher, MPI is never touched.
  static ProcessGroup launched();

  [[nodiscard]] bool leads() const { return rank == 0; }
  /// Each sums in place, so that all get the same.
  void sum(float* values, int64_t count) const;
  void sum(double* values, int64_t count) const;
  [[nodiscard]] int64_t max(int64_t value) const;
  /// From the first to the others.
  void broadcast(void* bytes, int count) const;
  /// The others may be waiting for this process, so its exit will end them.
  void fail() const;

  int rank = 0;
  int size = 1;
  int rank_on_host = 0;
  int size_on_host = 1;
};

}  // namespace mri
