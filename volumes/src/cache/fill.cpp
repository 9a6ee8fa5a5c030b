#include "volumes/src/cache/fill.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "base/internal/hash.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/cache/folder.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/src/cache/agreement.h"
#include "volumes/src/cache/claims.h"
#include "volumes/src/prepare/corrections.h"
#include "volumes/src/scans/selector.h"
#include "volumes/src/scans/sources.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// What one exam's stack is prepared as, and around.
struct Placing {
  std::string series = {};
  std::optional<Point> centre = {};
  std::optional<Grid> onto = {};  // that of the exam's first series
  // To register it with: that series, and the name of its entry.
  std::function<Volume()> first_series = {};
  std::string first_entry = {};
};

// All that an entry depends on is in its name, so a changed source never replaces an entry that another run is using.
std::string entry_name(const Stamp& stamp, const Selector& selector, const PrepareOptions& options,
                       const Placing& placing) {
  // It stops compiling when an option is added. What crop_to leads to is the centre.
  const auto& [size, spacing, fit, slice_axis, slice_plane, intensity, crop_to, mirror_left, registers, n4] = options;
  std::string recipe =
      fmt::format("{} {} {} {} {} {} {} {}", cache_version, reader_version, size, spacing.value_or(0),
                  static_cast<int>(fit), slice_axis.value_or(-1), static_cast<int>(slice_plane), selector.text());
  recipe += fmt::format(" intensity {} {} {}", static_cast<int>(intensity.kind), intensity.low, intensity.high);
  if (intensity.maps.contains(placing.series)) recipe += fmt::format(" map {}", intensity.maps.at(placing.series));
  if (mirror_left) recipe += " mirror left";
  if (registers) recipe += " registered to " + placing.first_entry;
  if (n4) recipe += " n4";
  if (placing.centre) recipe += fmt::format(" around {}", *placing.centre);
  if (const std::optional<Grid>& grid = placing.onto)
    recipe += fmt::format(" onto {} {} {} {}", grid->shape, grid->affine, grid->has_orientation,
                          grid->slice_axis.value_or(-1));
  return fmt::format("{:016x}-{:016x}.stack", stamp.hash, hash_of(recipe));
}

void check_options(const PrepareOptions& options) {
  if (options.slice_axis && options.slice_plane != Plane::unknown)
    throw Error("--slice-axis and --slice-plane both say how stacks are cut. Give one of them.");
}

bool lays_series_on_first(const Roster& roster, const DatasetRequest& request) {
  if (request.prepare.registers && !roster.mask_series.empty())
    throw Error("--register lays all series on the first one's grid, so they cannot have columns mask_<series>.");
  return has_series_as_channels(roster, request.data) || (request.prepare.registers && roster.series.size() > 1);
}

Volume corrected_and_placed(Volume volume, const PrepareOptions& options, const Placing& placing) {
  if (options.n4 && !options.intensity.maps.contains(placing.series)) volume = without_bias_field(std::move(volume));
  if (options.registers && placing.first_series) volume.grid.affine = aligned_affine(volume, placing.first_series());
  return placing.onto ? on_grid(std::move(volume), *placing.onto) : std::move(volume);
}

// One stack that is wanted from a path.
struct Order {
  size_t exam;
  size_t series;
  std::string failure = {};
  bool matches_nothing = false;
};

class PathJob {
 public:
  PathJob(ScanPath& path, const fs::path& cache, const PrepareOptions& options)
      : path_(path), cache_(cache), options_(options) {}

  // Returns why the scan cannot be read, or nothing.
  std::string fetch(const Selector& selector, const Placing& placing, CacheEntry& entry) {
    fs::path file;
    PreparedStack prepared;
    Remarks remarks;
    try {
      file = cache_ / entry_name(path_.stamp(), selector, options_, placing);
      claim_entry(file);
      if (std::optional<CacheEntry> hit = read_entry(file)) {
        entry = std::move(*hit);
        return "";
      }
      prepared = read(selector, placing, remarks);
    } catch (const Error& error) {
      return error.what();
    } catch (const fs::filesystem_error& error) {
      return fmt::format("{}: {}.", path_.path().string(), error.code().message());
    }
    entry = write_entry(file, prepared, std::move(remarks));
    return "";
  }

 private:
  PreparedStack read(const Selector& selector, const Placing& placing, Remarks& remarks) {
    const StackInfo& info = choose_stack(path_.listing(), selector, remarks.notes);
    Volume volume = read_stack(info);
    PreparedStack prepared;
    try {
      volume = corrected_and_placed(std::move(volume), options_, placing);
      prepared = prepare(volume, options_, placing.centre, placing.series);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", path_.path().string(), error.what()));
    }
    remarks.scanner = info.scanner;
    remarks.b_value = info.b_value;
    remarks.frame_of_reference = info.frame_of_reference;
    remarks.notes.insert(remarks.notes.end(), volume.notes.begin(), volume.notes.end());
    remarks.notes.insert(remarks.notes.end(), prepared.notes.begin(), prepared.notes.end());
    remarks.warnings = std::move(volume.warnings);
    remarks.warnings.insert(remarks.warnings.end(), prepared.warnings.begin(), prepared.warnings.end());
    return prepared;
  }

  ScanPath& path_;
  const fs::path& cache_;
  const PrepareOptions& options_;
};

// For the series from `first` up to `end`.
void fill_series(Roster& roster, ScanPaths& paths, size_t first, size_t end, const DatasetRequest& request,
                 CacheEntries& entries, Log& log) {
  const fs::path cache = make_cache_folder(request.cache);
  // A folder that holds several wanted stacks is listed once.
  std::vector<std::vector<Order>> by_path;
  std::unordered_map<std::string_view, size_t> place_of;
  for (size_t exam = 0; exam < roster.entries.size(); ++exam) {
    for (size_t series = first; series < end; ++series) {
      const fs::path& path = roster.entries[exam].scans[series].path;
      if (path.empty() || (first > 0 && entries[exam][0].stack.depth == 0)) continue;
      const auto [place, fresh] = place_of.emplace(path.native(), by_path.size());
      if (fresh) by_path.emplace_back();
      by_path[place->second].push_back({exam, series});
    }
  }

  const auto scan_of = [&](const Order& order) -> const ScanRef& {
    return roster.entries[order.exam].scans[order.series];
  };
  run_jobs(by_path.size(), request.threads, {"Preparing", "scans"}, log, [&](size_t index) {
    ScanPath& path = paths.at(scan_of(by_path[index].front()).path.native());
    PathJob job(path, cache, request.prepare);
    for (Order& order : by_path[index]) {
      Placing placing{roster.series[order.series]};
      if (const auto centre = request.centres.find(roster.entries[order.exam].exam.id); centre != request.centres.end())
        placing.centre = centre->second;
      if (first > 0) {
        placing.onto = entries[order.exam][0].provenance.source;
        placing.first_entry = entries[order.exam][0].stack.file.filename();
        placing.first_series = [&, scan = roster.entries[order.exam].scans[0]] {
          std::vector<std::string> told_before;
          return scan.path == path.path() ? read_stack(choose_stack(path.listing(), scan.selector, told_before))
                                          : read_volume(scan.path, scan.selector);
        };
      }
      const Selector& selector = scan_of(order).selector;
      order.failure = job.fetch(selector, placing, entries[order.exam][order.series]);
      // What `gather` has pinned must be there.
      order.matches_nothing = !order.failure.empty() && selector.rule.empty() && path.is_listed() &&
                              scans::lacks_series(path.listing(), selector);
    }
    path.release_listing();
  });

  const auto is_read = [](const CacheEntry& entry) { return entry.stack.depth > 0; };
  std::set<size_t> found;
  for (size_t series = first; series < end; ++series) {
    // A selector that matches in no training exam is more likely a slip.
    if (request.purpose == Purpose::predict ||
        std::ranges::any_of(entries, [&](const auto& exam) { return is_read(exam[series]); }))
      found.insert(series);
  }
  for (const std::vector<Order>& orders : by_path) {
    for (const Order& order : orders) {
      if (order.failure.empty()) continue;
      if (order.matches_nothing && found.contains(order.series) && std::ranges::any_of(entries[order.exam], is_read)) {
        entries[order.exam][order.series].remarks.warnings.push_back(fmt::format(
            "It lacks series {}, since no stack has {}.", roster.series[order.series], scan_of(order).selector.text()));
        roster.entries[order.exam].scans[order.series].path.clear();
        continue;
      }
      const std::string series =
          roster.series.size() > 1 ? fmt::format(" in series {}", roster.series[order.series]) : "";
      roster.entries[order.exam].report(Problem::Kind::scan,
                                        fmt::format("cannot be read{}. {}", series, order.failure));
    }
  }
}

}  // namespace

CacheEntries fill_cache(Roster& roster, ScanPaths& paths, const DatasetRequest& request, Log& log) {
  check_options(request.prepare);
  CacheEntry absent;
  absent.stack.size = request.prepare.size;
  const size_t series = roster.series.size();
  CacheEntries entries(roster.entries.size(), std::vector(series, absent));
  if (request.prepare.registers && series == 1) log.warn("--register has no effect with one series.");
  if (lays_series_on_first(roster, request)) {
    for (RosterEntry& entry : roster.entries) {
      if (entry.scans[0].path.empty() && entry.problems.empty())
        entry.report(Problem::Kind::table,
                     fmt::format("lacks series {}, on whose grid the others are laid.", roster.series[0]));
    }
    fill_series(roster, paths, 0, 1, request, entries, log);
    fill_series(roster, paths, 1, series, request, entries, log);
  } else {
    fill_series(roster, paths, 0, series, request, entries, log);
  }
  warn_of_disagreements(roster, entries);
  return entries;
}

CacheEntries fill_cache(Roster& roster, const VolumeSource& source, const DatasetRequest& request, Log& log) {
  check_options(request.prepare);
  const fs::path cache = request.in_memory ? fs::path() : make_cache_folder(request.cache);
  CacheEntries entries(roster.entries.size(), std::vector<CacheEntry>(roster.series.size()));
  const bool as_channels = lays_series_on_first(roster, request);
  run_jobs(entries.size(), request.threads, {"Preparing", "exams"}, log, [&](size_t exam) {
    bool any = false;
    for (size_t series = 0; series < roster.series.size(); ++series) {
      std::optional<Volume> volume = source(exam, series);
      if (series == 0 && as_channels && !volume) {
        return roster.entries[exam].report(
            Problem::Kind::table, fmt::format("lacks series {}, on whose grid the others are laid.", roster.series[0]));
      }
      if (!volume) continue;
      Placing placing{roster.series[series]};
      if (series > 0 && as_channels) {
        placing.onto = entries[exam][0].provenance.source;
        placing.first_series = [&] { return source(exam, 0).value(); };
      }
      volume = corrected_and_placed(std::move(*volume), request.prepare, placing);
      any = true;
      PreparedStack prepared = prepare(*volume, request.prepare, {}, roster.series[series]);
      const Remarks remarks{.notes = prepared.notes, .warnings = prepared.warnings};
      if (request.in_memory) {
        entries[exam][series] = hold_entry(std::move(prepared), remarks);
        continue;
      }
      const std::string place = fmt::format("{} {} {}", prepared.scale, prepared.offset, volume->grid.affine);
      const Stamp contents{hash_of(prepared.voxels, hash_of(place))};
      const fs::path file = cache / entry_name(contents, {}, request.prepare, {});
      claim_entry(file);
      entries[exam][series] = write_entry(file, prepared, remarks);
    }
    if (!any) roster.entries[exam].report(Problem::Kind::scan, "has no stack.");
  });
  warn_of_disagreements(roster, entries);
  return entries;
}

}  // namespace mri
