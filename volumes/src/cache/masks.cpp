#include "volumes/src/cache/masks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/internal/hash.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/cache/claims.h"
#include "volumes/src/cache/stamp.h"
#include "volumes/src/prepare/mask.h"

namespace mri {
namespace {

Remarks remarks_on(const Mask& mask, const PreparedStack& prepared, const CacheEntry& image) {
  Remarks remarks{.segments = mask.segments,
                  .goes_by_name = mask.goes_by_name,
                  .values = mask.values,
                  .structure_files = mask.structure_files};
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

// Unless `binary_value` is 0, the mask is one that respell_binary() changes.
CacheEntry cache_mask(RosterEntry& entry, const std::filesystem::path& path, const CacheEntry& image,
                      const MaskReading& reading, int binary_value = 0) {
  std::filesystem::path file = image.stack.file;
  PreparedStack prepared;
  Remarks remarks;
  try {
    const Stamp stamp = stamp_of(path);
    uint64_t hash = stamp.hash;
    for (const auto& [value, name] : reading.classes) {
      if (has_names(reading.classes)) hash = hash_of(fmt::format("{}={}", value, name), hash);
    }
    for (const double value : reading.unknown) hash = hash_of(fmt::format("unknown {}", value), hash);
    if (reading.files_are_names) hash = hash_of("by name", hash);
    if (binary_value != 0) hash = hash_of("respelt", hash);
    file.replace_extension(fmt::format("{:016x}.mask", hash));
    claim_entry(file);
    if (std::optional<CacheEntry> hit = read_entry(file)) return std::move(*hit);
    wait_until_distinct(stamp);
    Mask mask = read_mask(path, image.provenance.source, reading);
    respell_binary(mask, binary_value);
    prepared = prepare_mask(mask, image.provenance, image.stack.size);
    remarks = remarks_on(mask, prepared, image);
    if (binary_value != 0)
      remarks.notes.push_back(
          fmt::format("Its mask is binary, and its {} is read as {}.", 256 - binary_value, binary_value));
  } catch (const Error& error) {
    entry.report(Problem::Kind::scan, fmt::format("cannot use its mask {}. {}", path.string(), error.what()));
    return {};
  }
  return write_entry(file, prepared, remarks);
}

// By value. It also sets the mask's known slices.
std::map<int, ClassExtent> extents_in(StackMask& mask) {
  std::map<int, ClassExtent> extents;
  const MappedStack mapped(mask.stack);
  const int64_t pixels = int64_t{mask.stack.size} * mask.stack.size;
  for (int slice = 0; slice < mask.stack.depth; ++slice) {
    bool has_class = false, has_unknown = false;
    for (int64_t voxel = slice * pixels, end = voxel; voxel < (slice + 1) * pixels; voxel = end) {
      const int value = mapped.stored(voxel);
      while (end < (slice + 1) * pixels && mapped.stored(end) == value) ++end;
      has_unknown = has_unknown || value == unknown_voxel;
      if (value <= 0) continue;
      has_class = true;
      ClassExtent& extent = extents[value];
      extent.voxels += end - voxel;
      if (extent.slices.empty() || extent.slices.back() != slice) extent.slices.push_back(slice);
    }
    if (has_class || !has_unknown) mask.known_slices.push_back(slice);
  }
  return extents;
}

void describe_classes(StackMask& mask, std::map<int, ClassExtent> extents, const std::vector<MaskClass>& classes,
                      const std::string& id) try {
  const std::set<int> annotated = annotated_values(mask.annotated, classes);
  for (const MaskClass& one : one_for_each_value(classes)) {
    ClassExtent& extent = mask.classes.emplace_back(extents[one.value]);
    extent.is_annotated = annotated.contains(one.value);
    if (!extent.is_annotated && extent.voxels > 0)
      throw Error(fmt::format("has class {} in its mask, and not in column \"annotated\". Add it there.", one.label()));
  }
} catch (const Error& error) {
  throw Error(fmt::format("Exam {} {}", shown(id), error.what()));
}

}  // namespace

std::vector<MaskNames> names_in(const std::vector<CacheEntry>& masks) {
  std::vector<MaskNames> names;
  names.reserve(masks.size());
  for (const CacheEntry& mask : masks)
    names.push_back(
        {mask.remarks.segments, mask.remarks.goes_by_name, mask.remarks.values, mask.remarks.structure_files});
  return names;
}

std::vector<std::vector<StackMask>> cache_masks(Roster& roster, CacheEntries& stacks, const DatasetRequest& request,
                                                Log& log) {
  const size_t each = roster.series.size();
  std::vector<CacheEntry> masks(stacks.size() * each);
  const auto prepare_all = [&](const std::vector<MaskClass>& classes) {
    run_jobs(stacks.size(), request.threads, {"Preparing masks", "masks"}, log, [&](size_t exam) {
      RosterEntry& entry = roster.entries[exam];
      entry.masks.resize(each);
      for (size_t series = 0; series < each && entry.problems.empty(); ++series) {
        if (entry.masks[series].empty()) continue;
        if (stacks[exam][series].stack.depth == 0) {
          entry.report(Problem::Kind::table,
                       fmt::format("has a mask for series {}, and no scan.", roster.series[series]));
        } else {
          masks[exam * each + series] =
              cache_mask(entry, entry.masks[series], stacks[exam][series], {classes, roster.unknown_in_masks});
        }
      }
      const bool needs_one = request.data.segment && request.purpose == Purpose::fit && entry.exam.split != Split::test;
      if (needs_one && std::ranges::all_of(entry.masks, &std::filesystem::path::empty) && entry.problems.empty())
        entry.report(Problem::Kind::table, "has no mask.");
    });
  };
  const std::vector<MaskClass> given = parse_mask_classes(request.data.classes_of_masks());
  prepare_all(given);
  for (const size_t place : has_names(given) ? lone_structures(names_in(masks)) : std::vector<size_t>()) {
    RosterEntry& entry = roster.entries[place / each];
    masks[place] = cache_mask(entry, entry.masks[place % each], stacks[place / each][place % each],
                              {given, roster.unknown_in_masks, true});
  }
  const std::vector<MaskClass> renumbered = agree_on_numbers(names_in(masks), given, request.purpose, log);
  if (!renumbered.empty()) prepare_all(renumbered);
  const int binary_value = agree_on_binary_value(names_in(masks), renumbered.empty() ? given : renumbered,
                                                 request.data.segment ? "--classes" : "--mask-classes");
  run_jobs(stacks.size(), request.threads, {"Preparing masks", "masks"}, log, [&](size_t exam) {
    RosterEntry& entry = roster.entries[exam];
    for (size_t series = 0; series < each; ++series) {
      CacheEntry& mask = masks[exam * each + series];
      if (is_other_binary(mask.remarks.values, mask.remarks.segments, binary_value))
        mask =
            cache_mask(entry, entry.masks[series], stacks[exam][series], {{}, roster.unknown_in_masks}, binary_value);
    }
  });

  std::vector<std::vector<StackMask>> prepared(stacks.size());
  for (size_t place = 0; place < masks.size(); ++place) {
    const size_t exam = place / each, series = place % each;
    Remarks& remarks = stacks[exam][series].remarks;
    std::ranges::copy(masks[place].remarks.warnings, std::back_inserter(remarks.warnings));
    std::ranges::copy(masks[place].remarks.notes, std::back_inserter(remarks.notes));
    prepared[exam].push_back({masks[place].stack, roster.entries[exam].masks[series], roster.entries[exam].annotated});
  }
  return prepared;
}

void find_mask_classes(Dataset& dataset, const DatasetRequest& request, Log& log) {
  const size_t each = dataset.manifest.series.size();
  std::vector<std::map<int, ClassExtent>> held(dataset.stack_masks.size() * each);
  std::vector<CacheEntry> masks(held.size());
  run_jobs(held.size(), request.threads, {"Reading masks", "masks"}, log, [&](size_t place) {
    StackMask& mask = dataset.stack_masks[place / each][place % each];
    if (mask.stack.depth == 0) return;
    masks[place] = entry_of(mask.stack);
    held[place] = extents_in(mask);
  });
  const std::vector<std::string>& declared = request.data.classes_of_masks();
  std::vector<MaskClass> classes = parse_mask_classes(declared);
  std::set<int> values;
  for (const MaskClass& given : classes) values.insert(given.value);
  for (size_t place = 0; place < held.size(); ++place) {
    for (const auto& [value, extent] : held[place]) {
      if (declared.empty()) values.insert(value);
      if (values.contains(value)) continue;
      throw Error(
          fmt::format("The mask of exam {} holds {}, and the classes are {}. In training, {} must name them all.",
                      shown(dataset.manifest.exams[place / each].id), value, fmt::join(values, ", "),
                      request.data.segment ? "--classes" : "--mask-classes"));
    }
  }
  // Only --crop-to asks for masks that new exams may all lack, and says so itself.
  if (values.empty() && request.purpose == Purpose::predict) return;
  // In a batch, unknown voxels take the last number.
  const size_t most = most_mask_classes - (dataset.unknown_in_masks.empty() ? 0 : 1);
  if (values.empty() || values.size() > most) {
    throw Error(
        fmt::format("The masks hold {} values besides 0 within what the network sees, and from 1 to {} are needed.",
                    values.size(), most));
  }
  if (classes.empty()) classes = classes_called(values, names_in(masks));
  dataset.mask_values.assign(values.begin(), values.end());
  for (const int value : values)
    dataset.mask_names.push_back(std::ranges::find(classes, value, &MaskClass::value)->name);
  dataset.mask_declaration = format_mask_classes(classes);
  dataset.mask_regions = parse_regions(request.data.regions, classes);
  for (size_t place = 0; place < held.size(); ++place) {
    if (StackMask& mask = dataset.stack_masks[place / each][place % each]; mask.stack.depth > 0)
      describe_classes(mask, std::move(held[place]), classes, dataset.manifest.exams[place / each].id);
  }
}

}  // namespace mri
