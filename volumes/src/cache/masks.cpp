#include "volumes/src/cache/masks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <set>

#include "mri/volumes/error.h"
#include "volumes/src/cache/stamp.h"
#include "volumes/src/prepare/regrid.h"
#include "volumes/src/support/workers.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

constexpr size_t most_mask_classes = 255;

Volume read_mask(const std::filesystem::path& path) {
  const Listing listing = list_stacks(path);
  if (listing.stacks.size() > 1)
    throw Error(
        fmt::format("It holds {} stacks, and a mask is one, with a value for each class.", listing.stacks.size()));
  std::vector<std::string> notes;
  return read_stack(choose_stack(listing, {}, notes));
}

CacheEntry cache_mask(RosterEntry& entry, const CacheEntry& image) {
  std::filesystem::path file = image.stack.file;
  PreparedStack prepared;
  Remarks remarks;
  try {
    const Stamp stamp = stamp_of(entry.mask);
    file.replace_extension(fmt::format("{:016x}.mask", stamp.hash));
    if (std::optional<CacheEntry> hit = read_entry(file)) return std::move(*hit);
    wait_until_distinct(stamp);
    const Volume mask = read_mask(entry.mask);
    prepared = prepare_mask(mask, image.provenance, image.stack.size);
    for (const std::string& warning : mask.warnings) remarks.warnings.push_back("Its mask: " + warning);
    if (is_cropped(mask, image.provenance, image.stack.size))
      remarks.warnings.emplace_back(
          "Part of its mask is cropped away, and Dice does not count that part. Raise --size.");
  } catch (const Error& error) {
    entry.report(Problem::Kind::scan, fmt::format("cannot use its mask {}. {}", entry.mask.string(), error.what()));
    return {};
  }
  return write_entry(file, prepared, remarks);
}

std::vector<int> values_in(const CachedStack& mask) {
  if (mask.depth == 0) return {};
  std::bitset<INT16_MAX + 1> seen;
  const MappedStack mapped(mask);
  for (int64_t voxel = 0; voxel < mask.voxel_count(); ++voxel) seen[mapped.stored(voxel)] = true;
  std::vector<int> values;
  for (int value = 1; value <= INT16_MAX; ++value) {
    if (seen[value]) values.push_back(value);
  }
  return values;
}

}  // namespace

std::vector<CachedStack> cache_masks(Roster& roster, CacheEntries& stacks, const DatasetRequest& request, Log& log) {
  if (roster.series.size() != 1)
    throw Error(
        fmt::format("--segment takes one series. Choose with --series from: {}.", fmt::join(roster.series, ", ")));
  if (!request.data.by.empty()) throw Error("--by is for labels, and does not break Dice down. Leave it out.");
  std::vector<CachedStack> masks(stacks.size());
  run_jobs(stacks.size(), request.threads, {"Preparing masks", "masks"}, log, [&](size_t exam) {
    RosterEntry& entry = roster.entries[exam];
    if (!entry.problems.empty()) return;
    if (!entry.mask.empty()) {
      const CacheEntry mask = cache_mask(entry, stacks[exam].front());
      masks[exam] = mask.stack;
      std::ranges::copy(mask.remarks.warnings, std::back_inserter(stacks[exam].front().remarks.warnings));
    } else if (request.purpose == Purpose::fit && entry.exam.split != Split::test) {
      entry.report(Problem::Kind::table, "has no mask.");
    }
  });
  return masks;
}

void find_mask_classes(Dataset& dataset, const DatasetRequest& request, Log& log) {
  std::vector<std::vector<int>> held(dataset.masks.size());
  run_jobs(held.size(), request.threads, {"Reading masks", "masks"}, log,
           [&](size_t exam) { held[exam] = values_in(dataset.masks[exam]); });
  std::set<int> values;
  for (const std::string& word : request.data.classes) {
    if (!is_digits(word) || word.size() > 5 || std::stoi(word) < 1 || std::stoi(word) > INT16_MAX)
      throw Error(fmt::format("With --segment, --classes takes the masks' values from 1 up, not {}.", shown(word)));
    values.insert(std::stoi(word));
  }
  for (size_t exam = 0; exam < held.size(); ++exam) {
    for (const int value : held[exam]) {
      if (request.data.classes.empty()) values.insert(value);
      if (values.contains(value)) continue;
      throw Error(fmt::format("The mask of exam {} holds {}, and the classes are {}.",
                              shown(dataset.manifest.exams[exam].id), value, fmt::join(values, ", ")));
    }
  }
  if (values.empty() || values.size() > most_mask_classes) {
    throw Error(
        fmt::format("The masks hold {} values besides 0 within what the network sees, and from 1 to {} are needed.",
                    values.size(), most_mask_classes));
  }
  dataset.mask_values.assign(values.begin(), values.end());
}

}  // namespace mri
