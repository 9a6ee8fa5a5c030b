#pragma once

// The wall time of each stage of a run, summed over the calls that worked on it.

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

namespace mri {

/// The keys of time.json.
namespace stage {
inline constexpr const char* data = "data";
inline constexpr const char* planning = "planning";
inline constexpr const char* first_result = "first_result";
inline constexpr const char* features = "features";
inline constexpr const char* models = "models";  ///< with their epochs
inline constexpr const char* scoring = "scoring";
inline constexpr const char* simple_models = "simple_models";
inline constexpr const char* report = "report";
}  // namespace stage

inline constexpr const char* stage_times_file = "time.json";

using StageSeconds = std::map<std::string, double>;

/// Empty if the run has no record of them.
StageSeconds read_stage_times(const std::filesystem::path& run);

class StageClock {
 public:
  /// Without a `run`, nothing is written until record_in() names one.
  explicit StageClock(const char* first, std::filesystem::path run = {}) : run_(std::move(run)), stage_(first) {}
  StageClock(const StageClock&) = delete;
  StageClock& operator=(const StageClock&) = delete;
  ~StageClock();

  [[nodiscard]] const char* current() const { return stage_; }
  void enter(const char* next);
  void stop() { enter(nullptr); }
  void record_in(const std::filesystem::path& run);

 private:
  std::filesystem::path run_;
  const char* stage_;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  StageSeconds unwritten_;
};

}  // namespace mri
