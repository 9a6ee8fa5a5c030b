#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace mri {

/// SplitMix64, keyed by what a draw depends on, such as {seed, epoch, exam}. The standard distributions and
/// std::shuffle differ between standard libraries, so they would not repeat a run elsewhere.
class Random {
 public:
  Random(std::initializer_list<uint64_t> key) {
    for (const uint64_t part : key) state_ = bits() ^ part;
  }

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  /// In [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }

  /// In [0, count). The bias of the remainder is under count / 2^64.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto left = static_cast<int64_t>(items.size()); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace mri
