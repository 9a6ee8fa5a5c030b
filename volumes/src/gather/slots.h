#pragma once

// Which stack of each study goes into which column.

#include "volumes/src/gather/studies.h"

namespace mri {

struct Slot {
  std::string name;
  Selector rule;  ///< which finds it in any study
};

/// Fills Study::slots, and returns those that any study fills. `overrules` are as GatherOptions has them.
std::vector<Slot> fill_slots(std::vector<Study>& studies, const std::vector<std::string>& overrules, Log& log);

/// A line for each protocol, with its count and its slot or why it has none.
std::string describe_protocols(const std::vector<Study>& studies, const std::vector<Slot>& slots);

/// Selectors that choose a stack at its home_of(), also once the export has grown.
class StackPins {
 public:
  explicit StackPins(const Listing& listing);
  [[nodiscard]] Selector of(const StackInfo& stack) const;

 private:
  std::map<std::filesystem::path, std::vector<const StackInfo*>> within_;  // by home
  std::map<std::string, std::vector<const StackInfo*>> by_series_;
};

}  // namespace mri
