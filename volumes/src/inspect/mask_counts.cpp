#include "volumes/src/inspect/mask_counts.h"

#include <algorithm>
#include "mri/base/error.h"

#include "volumes/internal/tables/cells.h"
#include "volumes/src/cache/masks.h"

namespace mri {
namespace {

// Those of the options, and any other that a mask holds.
std::vector<MaskClass> classes_to_count(const std::vector<CacheEntry>& masks, const DataOptions& options) {
  std::set<int> values;
  for (const CacheEntry& mask : masks) values.insert(mask.remarks.values.begin(), mask.remarks.values.end());
  std::vector<MaskClass> classes = parse_mask_classes(options.classes_of_masks());
  std::ranges::copy(classes_called(values, names_in(masks)), std::back_inserter(classes));
  return one_for_each_value(classes);
}

}  // namespace

void count_mask_classes(Inspection& inspection, const DataOptions& options) {
  const Roster& roster = inspection.survey.roster;
  std::vector<CacheEntry> masks;
  for (const std::vector<StackMask>& exam : inspection.survey.masks) {
    for (const StackMask& mask : exam) masks.push_back(mask.stack.depth > 0 ? entry_of(mask.stack) : CacheEntry());
  }
  const std::vector<MaskClass> classes = classes_to_count(masks, options);
  std::vector<std::set<int>> annotated;
  for (RosterEntry& entry : inspection.survey.roster.entries) {
    try {
      annotated.push_back(annotated_values(entry.annotated, classes));
    } catch (const Error& error) {
      annotated.emplace_back();
      entry.report(Problem::Kind::table, error.what());
    }
  }
  for (size_t series = 0; series < roster.series.size(); ++series) {
    if (roster.mask_series.empty() ? series > 0 : !find_name(roster.mask_series, roster.series[series])) continue;
    for (const MaskClass& one : classes) {
      const std::string name = (roster.mask_series.size() > 1 ? roster.series[series] + '_' : "") + one.label();
      inspection.counted.push_back(find_name(roster.labels, name) ? "mask_" + name : name);
      for (auto& [split, summary] : inspection.splits) summary.labels.emplace_back();
      for (size_t exam = 0; exam < roster.entries.size(); ++exam) {
        const CacheEntry& mask = masks[exam * roster.series.size() + series];
        LabelCounts& counts = inspection.splits[roster.entries[exam].exam.split].labels.back();
        const bool holds_it = std::ranges::binary_search(mask.remarks.values, one.value);
        ++(holds_it                                                      ? counts.positive
           : mask.stack.depth > 0 && annotated[exam].contains(one.value) ? counts.negative
                                                                         : counts.unknown);
      }
    }
  }
}

}  // namespace mri
