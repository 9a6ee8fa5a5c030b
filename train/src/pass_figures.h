#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace mri {

struct PassFigures {
  double loss = 0;                           ///< the mean over exams and known labels
  std::vector<std::optional<double>> auc;    ///< by label
  std::map<int, std::vector<float>> logits;  ///< by index into the Dataset, then by label
  double seconds = 0;
  double seconds_waited = 0;
  int64_t real_slices = 0;
  int64_t batch_slices = 0;  ///< with blanks and filler
};

struct EpochFigures {
  int epoch = 0;
  double rate = 0;  ///< at the epoch's start
  PassFigures train;
  PassFigures valid;
  double seconds = 0;
};

class Stopwatch {
 public:
  /// Seconds since the start or the last lap.
  double lap() {
    const auto before = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace mri
