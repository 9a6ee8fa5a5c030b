#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mri {

/// By label or class; empty where undefined.
using Scores = std::vector<std::optional<double>>;
/// What a Task keeps of each exam, by index into the Dataset.
using ExamRows = std::map<int, std::vector<double>>;

struct PassFigures {
  double loss = 0;  ///< the mean over exams and known labels
  Scores scores;
  std::map<std::string, double> custom;  ///< of Extensions::metrics
  ExamRows rows;
  double seconds = 0;
  double seconds_waited = 0;
  double real_slices = 0;
  double batch_slices = 0;  ///< with blanks and filler
};

/// What a Task's scores are called.
struct ScoreNames {
  std::vector<std::string> metrics;  ///< by label, such as "AUC"
  std::vector<std::string> labels;
};

struct EpochFigures {
  int epoch = 0;
  double rate = 0;  ///< of the epoch's first update
  PassFigures train;
  PassFigures valid;
  double seconds = 0;
};

class Stopwatch {
 public:
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Seconds since the start or the last lap.
  double lap() {
    const auto before = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace mri
