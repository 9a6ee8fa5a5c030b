#include "train/src/run/stage_times.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/internal/files.h"

namespace mri {

StageSeconds read_stage_times(const std::filesystem::path& run) {
  if (!exists(run / stage_times_file)) return {};
  try {
    return nlohmann::json::parse(read_file(run / stage_times_file)).get<StageSeconds>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

StageClock::~StageClock() {
  try {
    stop();
  } catch (...) {  // NOLINT(bugprone-empty-catch): what ended the run is the failure to report
  }
}

void StageClock::enter(const char* next) {
  const auto before = std::exchange(since_, std::chrono::steady_clock::now());
  if (const char* ended = std::exchange(stage_, next))
    unwritten_[ended] += std::chrono::duration<double>(since_ - before).count();
  if (run_.empty() || unwritten_.empty()) return;
  StageSeconds all = read_stage_times(run_);
  for (const auto& [name, seconds] : std::exchange(unwritten_, {})) all[name] += seconds;
  write_file(run_ / stage_times_file, {nlohmann::json(all).dump(2), "\n"});
}

void StageClock::record_in(const std::filesystem::path& run) {
  run_ = run;
  enter(stage_);
}

}  // namespace mri
