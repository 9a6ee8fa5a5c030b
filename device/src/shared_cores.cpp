#include "device/internal/shared_cores.h"

#include <ATen/Parallel.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>
#include <utility>

#include "base/internal/workers.h"

namespace mri {
namespace {

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
}

}  // namespace

int threads_for_free_cores(int most, int cores, double taken) {
  // A busy program that shares a core with one of our threads gets half of it.
  constexpr double harmless = 0.35;
  return std::clamp(static_cast<int>(std::floor(cores - taken + harmless)), 1, most);
}

SharedCores::SharedCores() : most_(at::get_num_threads()), cores_(thread_count(0)), last_(read_times()) {}

SharedCores::~SharedCores() {
  if (has_told_) at::set_num_threads(most_);
}

SharedCores::Times SharedCores::read_times() {
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  Times times{wall_seconds(), seconds_of(own.ru_utime) + seconds_of(own.ru_stime), seconds_of(own.ru_utime)};
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return times;
  const double tick = 1 / static_cast<double>(sysconf(_SC_CLK_TCK));
  std::ifstream file("/proc/stat");
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    if (line.starts_with("cpu ")) continue;  // the sums
    std::istringstream fields(line.substr(3));
    size_t core = 0;
    std::array<double, 8> ticks{};
    fields >> core;
    for (double& count : ticks) fields >> count;
    if (!CPU_ISSET(core, &allowed)) continue;
    const auto [user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen] = ticks;
    times.all += tick * std::reduce(ticks.begin(), ticks.end());
    times.busy += tick * (user + nice + system);
    times.user += tick * (user + nice);
  }
  return times;
}

void SharedCores::adapt(Log& log) {
  // The kernel counts in hundredths of a second.
  constexpr double least_seconds = 0.25, least_user_share = 0.25;
  if (wall_seconds() - last_.wall < least_seconds) return;
  const Times then = std::exchange(last_, read_times());
  const auto share = [&](double Times::* machine, double Times::* own) {
    return cores_ * (last_.*machine - then.*machine) / (last_.all - then.all) -
           (last_.*own - then.*own) / (last_.wall - then.wall);
  };
  // Some sandboxes count nothing.
  if (last_.all <= then.all) return;
  // What the kernel does for us, such as writing checkpoints, is no other program.
  const double taken = share(&Times::user, &Times::own_user) < least_user_share ? 0 : share(&Times::busy, &Times::own);

  // Another count rounds otherwise, so it changes only when two measurements in a row call for it.
  const double before = std::exchange(taken_before_, taken);
  const int threads = std::clamp(at::get_num_threads(), threads_for_free_cores(most_, cores_, std::max(taken, before)),
                                 threads_for_free_cores(most_, cores_, std::min(taken, before)));
  if (threads == at::get_num_threads()) return;
  at::set_num_threads(threads);
  if (!std::exchange(has_told_, true))
    log.note("Other programs are busy, so this one takes only the cores that are free. --threads would fix the count.");
}

}  // namespace mri
