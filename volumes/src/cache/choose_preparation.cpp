#include "volumes/src/cache/choose_preparation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/cache/folder.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/prepare/quantitative.h"
#include "volumes/src/prepare/robust_greys.h"
#include "volumes/src/scans/sources.h"

namespace mri {
namespace {

using Ends = std::array<double, 2>;

struct TrainingStack {
  size_t exam, series;
  bool found = false;
  bool is_map = false;
  std::optional<double> side = {};  // in mm
};

struct Measurements {
  double field = 0;  // in mm; 0 if no scan has sizes
  std::map<std::string, Ends> maps = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurements, field, maps)

bool leaves_spacing(const PrepareOptions& options) {
  return !options.spacing && (options.fit == Fit::automatic || options.fit == Fit::common);
}

bool leaves_intensity(const PrepareOptions& options) { return options.intensity.kind == Intensity::Kind::automatic; }

bool needs_measurements(const PrepareOptions& options) { return leaves_spacing(options) || leaves_intensity(options); }

std::vector<TrainingStack> training_stacks(const Roster& roster) {
  const auto trains = [](const RosterEntry& entry) { return entry.exam.split == Split::train; };
  const bool any_trains = std::ranges::any_of(roster.entries, trains);
  std::vector<TrainingStack> stacks;
  for (size_t exam = 0; exam < roster.entries.size(); ++exam) {
    if ((any_trains && !trains(roster.entries[exam])) || !roster.entries[exam].problems.empty()) continue;
    for (size_t series = 0; series < roster.series.size(); ++series) stacks.push_back({exam, series});
  }
  return stacks;
}

// Whatever cannot be read is reported with its exam, when the cache is filled.
void unless_unreadable(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {                              // NOLINT(bugprone-empty-catch)
  } catch (const std::filesystem::filesystem_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

// It holds every scan, but for a few that are so wide that they would cost all others their detail.
double field_of(const std::vector<TrainingStack>& stacks, bool first_series_only) {
  std::vector<double> sides;
  for (const TrainingStack& stack : stacks) {
    if (stack.side && (stack.series == 0 || !first_series_only)) sides.push_back(*stack.side);
  }
  if (sides.empty()) return 0;
  std::ranges::sort(sides);
  return *std::prev(std::ranges::upper_bound(sides, 1.5 * sides[sides.size() * 9 / 10]));
}

using ReadVolume = std::function<Volume(const TrainingStack&)>;

// From the map's own zero, or below, to the highest white of a sample.
std::optional<Ends> scale_of_maps(const std::vector<TrainingStack>& stacks, const ReadVolume& read, int threads,
                                  Log& log) {
  constexpr size_t most_sampled = 24;
  std::vector<Ends> ends(std::min(stacks.size(), most_sampled));
  run_jobs(ends.size(), threads, {"Measuring", "maps"}, log, [&](size_t pick) {
    unless_unreadable([&] { ends[pick] = robust_black_and_white(read(stacks[pick * stacks.size() / ends.size()])); });
  });
  std::erase(ends, Ends{});
  if (ends.empty()) return std::nullopt;
  std::ranges::sort(ends, {}, [](const Ends& own) { return std::max(-own[0], own[1]); });
  Ends scale = {0, ends[ends.size() / 2][1]};
  for (const Ends& own : ends) {
    if (in_same_unit(own, ends[ends.size() / 2])) scale = {std::min(scale[0], own[0]), std::max(scale[1], own[1])};
  }
  for (double& end : scale) end = std::stod(fmt::format("{:.4g}", end));
  return scale[0] < scale[1] ? std::optional(scale) : std::nullopt;
}

Measurements measure_stacks(const Roster& roster, const std::vector<TrainingStack>& stacks, const ReadVolume& read,
                            const DatasetRequest& request, Log& log) {
  Measurements found{field_of(stacks, has_series_as_channels(roster, request.data))};
  for (size_t series = 0; series < roster.series.size() && leaves_intensity(request.prepare); ++series) {
    std::vector<TrainingStack> own;
    std::ranges::copy_if(stacks, std::back_inserter(own),
                         [&](const TrainingStack& stack) { return stack.found && stack.series == series; });
    const std::string& name = roster.series[series];
    if (!names_a_map(name) && 2 * std::ranges::count_if(own, &TrainingStack::is_map) <= std::ssize(own)) continue;
    if (const std::optional<Ends> scale = scale_of_maps(own, read, request.threads, log)) found.maps[name] = *scale;
  }
  return found;
}

// Under the names that the roster spells them with.
void match_maps_to_series(Intensity& intensity, const std::vector<std::string>& series, Log& log) {
  for (const auto& [name, scale] : std::exchange(intensity.maps, {})) {
    if (const std::optional<size_t> place = find_name(series, name)) {
      intensity.maps[series[*place]] = scale;
    } else {
      log.warn(fmt::format("--intensity has no effect on {}, since the series are {}.", shown(name),
                           fmt::join(series, ", ")));
    }
  }
}

PrepareOptions settled_by(const Measurements& found, const Roster& roster, PrepareOptions options, Log& log) {
  if (leaves_spacing(options)) {
    const double spacing = std::stod(fmt::format("{:.6g}", found.field / options.size));
    const bool is_usable = spacing >= spacing_range.low && spacing <= spacing_range.high;
    options.fit = is_usable ? Fit::common : Fit::scale;
    if (is_usable) options.spacing = spacing;
  }
  match_maps_to_series(options.intensity, roster.series, log);
  if (!leaves_intensity(options)) return options;
  options.intensity = {.kind = Intensity::Kind::robust, .maps = found.maps};
  for (const auto& [series, scale] : found.maps) {
    log.note(fmt::format("Series {} is a quantitative map, so it keeps its values: {:g} is black, and {:g} white",
                         series, scale[0], scale[1]));
  }
  return options;
}

// The training stacks that lie at each path, which is then listed by one thread.
using StacksByPath = std::vector<std::pair<ScanPath*, std::vector<TrainingStack*>>>;

const ScanRef& scan_in(const Roster& roster, const TrainingStack& stack) {
  return roster.entries[stack.exam].scans[stack.series];
}

StacksByPath group_by_path(const Roster& roster, std::vector<TrainingStack>& stacks, ScanPaths& paths) {
  std::map<ScanPath*, size_t> place_of;
  StacksByPath groups;
  for (TrainingStack& stack : stacks) {
    if (scan_in(roster, stack).path.empty()) continue;
    ScanPath* path = &paths.at(scan_in(roster, stack).path.native());
    const auto [place, fresh] = place_of.emplace(path, groups.size());
    if (fresh) groups.push_back({path, {}});
    groups[place->second].second.push_back(&stack);
  }
  return groups;
}

// All that the measurements depend on is in the name.
std::filesystem::path measurements_file(const Roster& roster, const StacksByPath& groups, const DatasetRequest& request,
                                        Log& log) {
  std::vector<uint64_t> hashes(groups.size());
  run_jobs(groups.size(), request.threads, {"Finding", "scans"}, log, [&](size_t index) {
    unless_unreadable([&] { hashes[index] = groups[index].first->stamp().hash; });
    for (const TrainingStack* stack : groups[index].second)
      hashes[index] = hash_of(scan_in(roster, *stack).selector.text(), hashes[index] + stack->series);
  });
  const PrepareOptions& options = request.prepare;
  const std::string recipe =
      fmt::format("{} {} {} {} {} {} {} {}", cache_version, reader_version, options.slice_axis.value_or(-1),
                  static_cast<int>(options.slice_plane), leaves_intensity(options),
                  has_series_as_channels(roster, request.data), roster.series, hashes);
  return make_cache_folder(request.cache) / fmt::format("{:016x}.survey", hash_of(recipe));
}

void read_headers(const Roster& roster, const StacksByPath& groups, const DatasetRequest& request, Log& log) {
  // Listings are kept for the filling of the cache, while they take little memory.
  constexpr size_t most_files_kept = 200'000;
  std::atomic<size_t> files = 0;
  run_jobs(groups.size(), request.threads, {"Reading the headers of", "scans"}, log, [&](size_t index) {
    ScanPath& path = *groups[index].first;
    for (TrainingStack* stack : groups[index].second) {
      unless_unreadable([&] {
        std::vector<std::string> notes;
        const StackInfo& info = choose_stack(path.listing(), scan_in(roster, *stack).selector, notes);
        if (!info.problem.empty()) return;
        files += info.files.size();
        *stack = {stack->exam, stack->series, true, is_map(info), side_in_mm(info.grid, request.prepare)};
      });
    }
    if (files > most_files_kept) path.release_listing();
  });
}

}  // namespace

PrepareOptions choose_preparation(const Roster& roster, ScanPaths& paths, const DatasetRequest& request, Log& log) {
  if (!needs_measurements(request.prepare)) return settled_by({}, roster, request.prepare, log);
  std::vector<TrainingStack> stacks = training_stacks(roster);
  const StacksByPath groups = group_by_path(roster, stacks, paths);
  const std::filesystem::path file = measurements_file(roster, groups, request, log);
  try {
    return settled_by(nlohmann::json::parse(std::ifstream(file)).get<Measurements>(), roster, request.prepare, log);
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): missing or damaged, so made again
  }
  read_headers(roster, groups, request, log);
  const ReadVolume read = [&](const TrainingStack& stack) {
    return read_volume(scan_in(roster, stack).path, scan_in(roster, stack).selector);
  };
  const Measurements found = measure_stacks(roster, stacks, read, request, log);
  // It only saves time, and a cache that is full or read-only may hold every stack already.
  unless_unreadable([&] {
    write_file(file, {nlohmann::json(found).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)});
  });
  return settled_by(found, roster, request.prepare, log);
}

PrepareOptions choose_preparation(const Roster& roster, const VolumeSource& source, const DatasetRequest& request,
                                  Log& log) {
  if (!needs_measurements(request.prepare)) return settled_by({}, roster, request.prepare, log);
  std::vector<TrainingStack> stacks = training_stacks(roster);
  run_jobs(stacks.size(), request.threads, {"Measuring", "stacks"}, log, [&](size_t index) {
    TrainingStack& stack = stacks[index];
    const std::optional<Volume> volume = source(stack.exam, stack.series);
    stack.found = volume.has_value();
    if (stack.found) unless_unreadable([&] { stack.side = side_in_mm(volume->grid, request.prepare); });
  });
  const ReadVolume read = [&](const TrainingStack& stack) { return source(stack.exam, stack.series).value(); };
  return settled_by(measure_stacks(roster, stacks, read, request, log), roster, request.prepare, log);
}

}  // namespace mri
