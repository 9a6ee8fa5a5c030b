#include "volumes/src/cache/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "volumes/src/scans/formats.h"

namespace mri {
namespace {

// The commonest value that the stacks of a series have, and how many have it.
template <class Value>
std::pair<Value, int> commonest_of(const std::map<Value, int>& counts) {
  return *std::ranges::max_element(counts, {}, &std::pair<const Value, int>::second);
}

void compare_planes(const std::vector<CacheEntry*>& stacks, const std::string& others) {
  constexpr std::array names{"unknown", "axial", "coronal", "sagittal"};
  std::map<Plane, int> counts;
  for (const CacheEntry* entry : stacks) ++counts[entry->stack.plane];
  counts.erase(Plane::unknown);
  if (counts.size() < 2) return;
  const auto [usual, count] = commonest_of(counts);
  for (CacheEntry* entry : stacks) {
    if (entry->stack.plane == usual || entry->stack.plane == Plane::unknown) continue;
    entry->remarks.warnings.push_back(fmt::format(
        "It is cut in the {0} plane, and {1} {2} in the {3} plane. --slice-plane {3} cuts all alike, which suits "
        "isotropic scans, and --select plane={3} chooses among several.",
        names.at(static_cast<size_t>(entry->stack.plane)), count, others, names.at(static_cast<size_t>(usual))));
  }
}

void compare_b_values(const std::vector<CacheEntry*>& stacks, const std::string& others) {
  std::map<double, int> counts;
  for (const CacheEntry* entry : stacks) {
    if (entry->remarks.b_value) ++counts[*entry->remarks.b_value];
  }
  if (counts.size() < 2) return;
  const auto [usual, count] = commonest_of(counts);
  for (CacheEntry* entry : stacks) {
    const std::optional<double> own = entry->remarks.b_value;
    if (!own || scans::is_same_b_value(*own, usual)) continue;
    entry->remarks.warnings.push_back(
        fmt::format("It has the b-value {0:g}, and {1} {2} {3:g}. --select b={3:g} takes the same from every exam.",
                    *own, count, others, usual));
  }
}

}  // namespace

void warn_of_disagreements(const Roster& roster, CacheEntries& entries) {
  for (size_t series = 0; series < roster.series.size(); ++series) {
    std::vector<CacheEntry*> stacks;
    stacks.reserve(entries.size());
    for (std::vector<CacheEntry>& exam : entries) stacks.push_back(&exam[series]);
    const std::string others =
        roster.series.size() > 1 ? "other stack(s) of series " + roster.series[series] : "other stack(s)";
    compare_planes(stacks, others);
    compare_b_values(stacks, others);
  }
}

}  // namespace mri
