#include "volumes/src/cache/masks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <set>

#include "base/internal/hash.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/cache/claims.h"
#include "volumes/src/cache/stamp.h"
#include "volumes/src/masks/numbering.h"
#include "volumes/src/prepare/mask.h"

namespace mri {
namespace {

Remarks remarks_on(const Mask& mask, const PreparedStack& prepared, const CacheEntry& image) {
  Remarks remarks{.segments = mask.segments, .goes_by_name = mask.goes_by_name};
  std::vector<std::string> warnings = mask.labels.warnings;
  warnings.insert(warnings.end(), prepared.warnings.begin(), prepared.warnings.end());
  const std::string& scan_frame = image.remarks.frame_of_reference;
  if (!mask.frame_of_reference.empty() && !scan_frame.empty() && mask.frame_of_reference != scan_frame) {
    warnings.emplace_back(
        "It has another FrameOfReferenceUID than its scan. Unless an anonymiser did that, it belongs to another exam.");
  }
  for (const std::string& warning : warnings) remarks.warnings.push_back("Its mask: " + warning);
  if (!mask.segments.empty()) remarks.notes.push_back(fmt::format("Its mask has {}.", describe(mask.segments)));
  return remarks;
}

CacheEntry cache_mask(RosterEntry& entry, const CacheEntry& image, const std::vector<MaskClass>& classes) {
  std::filesystem::path file = image.stack.file;
  PreparedStack prepared;
  Remarks remarks;
  try {
    const Stamp stamp = stamp_of(entry.mask);
    uint64_t hash = stamp.hash;
    for (const auto& [value, name] : classes) {
      if (has_names(classes)) hash = hash_of(fmt::format("{}={}", value, name), hash);
    }
    file.replace_extension(fmt::format("{:016x}.mask", hash));
    claim_entry(file);
    if (std::optional<CacheEntry> hit = read_entry(file)) return std::move(*hit);
    wait_until_distinct(stamp);
    const Mask mask = read_mask(entry.mask, image.provenance.source, classes);
    prepared = prepare_mask(mask, image.provenance, image.stack.size);
    remarks = remarks_on(mask, prepared, image);
  } catch (const Error& error) {
    entry.report(Problem::Kind::scan, fmt::format("cannot use its mask {}. {}", entry.mask.string(), error.what()));
    return {};
  }
  return write_entry(file, prepared, remarks);
}

std::vector<MaskNames> names_in(const std::vector<CacheEntry>& masks) {
  std::vector<MaskNames> names;
  for (const CacheEntry& mask : masks) {
    if (mask.stack.depth > 0) names.push_back({mask.remarks.segments, mask.remarks.goes_by_name});
  }
  return names;
}

std::vector<int> values_in(const CachedStack& mask) {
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
  std::vector<CacheEntry> masks(stacks.size());
  const auto prepare_all = [&](const std::vector<MaskClass>& classes) {
    run_jobs(stacks.size(), request.threads, {"Preparing masks", "masks"}, log, [&](size_t exam) {
      RosterEntry& entry = roster.entries[exam];
      if (!entry.problems.empty()) return;
      if (!entry.mask.empty()) {
        masks[exam] = cache_mask(entry, stacks[exam].front(), classes);
      } else if (request.purpose == Purpose::fit && entry.exam.split != Split::test) {
        entry.report(Problem::Kind::table, "has no mask.");
      }
    });
  };
  const std::vector<MaskClass> given = parse_mask_classes(request.data.classes);
  prepare_all(given);
  const std::vector<MaskClass> renumbered = agree_on_numbers(names_in(masks), given, request.purpose, log);
  if (!renumbered.empty()) prepare_all(renumbered);

  std::vector<CachedStack> prepared;
  prepared.reserve(masks.size());
  for (size_t exam = 0; exam < masks.size(); ++exam) {
    Remarks& remarks = stacks[exam].front().remarks;
    std::ranges::copy(masks[exam].remarks.warnings, std::back_inserter(remarks.warnings));
    std::ranges::copy(masks[exam].remarks.notes, std::back_inserter(remarks.notes));
    prepared.push_back(masks[exam].stack);
  }
  return prepared;
}

void find_mask_classes(Dataset& dataset, const DatasetRequest& request, Log& log) {
  std::vector<std::vector<int>> held(dataset.masks.size());
  std::vector<CacheEntry> masks(held.size());
  run_jobs(held.size(), request.threads, {"Reading masks", "masks"}, log, [&](size_t exam) {
    if (dataset.masks[exam].depth == 0) return;
    masks[exam] = entry_of(dataset.masks[exam]);
    held[exam] = values_in(dataset.masks[exam]);
  });
  std::vector<MaskClass> classes = parse_mask_classes(request.data.classes);
  std::set<int> values;
  for (const MaskClass& given : classes) values.insert(given.value);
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
  if (classes.empty()) classes = classes_called(values, names_in(masks));
  dataset.mask_values.assign(values.begin(), values.end());
  for (const int value : values)
    dataset.mask_names.push_back(std::ranges::find(classes, value, &MaskClass::value)->name);
  dataset.mask_declaration = format_mask_classes(classes);
}

}  // namespace mri
