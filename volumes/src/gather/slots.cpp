#include "volumes/src/gather/slots.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/scan_names.h"
#include "volumes/src/scans/contrast.h"
#include "volumes/src/scans/selector.h"

namespace mri {
namespace {

std::string_view plane_name(Plane plane) { return scans::plane_names.at(static_cast<size_t>(plane)); }

// Each word with a name before a colon begins one.
std::vector<Slot> parse_overrules(const std::vector<std::string>& words) {
  std::vector<std::pair<std::string, std::string>> texts;
  for (const std::string& word : words) {
    if (const size_t colon = word.find(':'); colon < word.find('=')) {
      texts.emplace_back(name_key(word.substr(0, colon)), word.substr(colon + 1));
    } else if (!texts.empty()) {
      texts.back().second += ',' + word;
    } else {
      throw Error(
          "In `gather`, --select begins with a slot, as in --select 't1c:description=*gd*' or "
          "'none:description=*test*'.");
    }
  }
  std::vector<Slot> overrules;
  for (const auto& [name, text] : texts) {
    Slot& slot = overrules.emplace_back(name, Selector::parse(text));
    if (name.empty() || slot.rule.excludes || !slot.rule.otherwise.empty())
      throw Error(fmt::format("In `gather`, --select takes a slot and terms with commas between them, not {}.",
                              shown(fmt::format("{}:{}", name, text))));
    for (const Plane plane : {Plane::axial, Plane::coronal, Plane::sagittal}) {
      if (!name.ends_with(fmt::format("_{}", plane_name(plane)))) continue;
      slot.name.resize(name.rfind('_'));
      slot.rule.plane = plane;
    }
  }
  return overrules;
}

std::string contrast_after(const std::vector<Slot>& overrules, const StackInfo& stack) {
  const auto overrule = std::ranges::find_if(overrules, [&](const Slot& own) { return own.rule.matches(stack); });
  return overrule == overrules.end() ? stack.contrast : overrule->name == "none" ? "" : overrule->name;
}

// The same as contrast_after(), for one contrast and plane.
Selector rule_for(const std::string& contrast, Plane plane, const std::vector<Slot>& overrules) {
  std::vector<Selector> groups;
  for (const auto& [name, rule] : overrules) {
    if (rule.plane.value_or(plane) != plane) continue;
    groups.push_back(rule);
    groups.back().excludes = name != contrast;
    if (name == contrast) groups.back().plane = plane;
  }
  groups.emplace_back().contrast = contrast;
  groups.back().plane = plane;
  Selector rule = groups.front();
  rule.otherwise.assign(groups.begin() + 1, groups.end());
  return rule;
}

size_t place_among_contrasts(const std::string& name) {
  return std::ranges::find(scans::contrast_names, name.substr(0, name.find('_'))) - scans::contrast_names.begin();
}

// Nothing in such headers tells a repeat from the same protocol after an injection.
void warn_of_repeated_t1(const std::vector<Study>& studies, const std::vector<Slot>& slots, Log& log) {
  std::vector<std::string> ids;
  for (const Study& study : studies) {
    const auto has = [&](std::string_view start) {
      return std::ranges::any_of(study.slots, [&](const auto& slot) { return slot.first.starts_with(start); });
    };
    const auto is_repeated = [&](const Slot& slot) {
      return slot.name.starts_with("t1") && std::ranges::count_if(study.stacks, [&](const StackInfo* stack) {
                                              return stack->problem.empty() && slot.rule.matches(*stack);
                                            }) > 1;
    };
    const bool has_plain = has("t1_") || study.slots.contains("t1");
    if (has("t1c") != has_plain && std::ranges::any_of(slots, is_repeated)) ids.push_back(study.id);
  }
  if (ids.empty()) return;
  log.warn(fmt::format(
      "{} studies, such as {}, have a T1 twice, and an agent in both headers or in neither. The later one is taken. "
      "If an injection lay between them, say so, as in --select 't1:series=3,t1c:series=9'.",
      ids.size(), ids.front()));
}

std::string protocol_of(const StackInfo& stack) {
  const Acquisition& how = stack.acquisition;
  return fmt::format("{}, {}{}{}{}", shown(stack.description), plane_name(stack.plane),
                     how.has_agent ? ", with an agent" : "", how.echoes > 1 ? fmt::format(", echo {}", stack.echo) : "",
                     stack.b_value > 0 ? fmt::format(", b={:.0f}", 50 * std::round(*stack.b_value / 50)) : "");
}

std::string fate_of(const StackInfo& stack, const Study& study, const std::vector<Slot>& slots) {
  const auto slot = std::ranges::find_if(slots, [&](const Slot& own) { return own.rule.matches(stack); });
  if (slot != slots.end() && study.slots.contains(slot->name)) {
    const StackInfo& taken = *study.slots.at(slot->name);
    if (taken.series_key == stack.series_key && protocol_of(taken) == protocol_of(stack)) return slot->name;
    if (stack.problem.empty()) return fmt::format("not placed: a later or more complete series is {}", slot->name);
  }
  if (!stack.problem.empty() && !stack.contrast.empty())
    return "not placed: it has a gap or is damaged, as `inspect` would show";
  return "not placed: " + (stack.contrast.empty() ? scans::tell_contrast(stack).why_none : "--select leaves it out");
}

}  // namespace

std::vector<Slot> fill_slots(std::vector<Study>& studies, const std::vector<std::string>& overrules, Log& log) {
  const std::vector<Slot> given = parse_overrules(overrules);
  std::map<std::string, std::set<Plane>> planes;
  std::set<size_t> obeyed;
  for (const Study& study : studies) {
    for (const StackInfo* stack : study.stacks) {
      if (stack->problem.empty()) planes[contrast_after(given, *stack)].insert(stack->plane);
      obeyed.insert(std::ranges::find_if(given, [&](const Slot& own) { return own.rule.matches(*stack); }) -
                    given.begin());
    }
  }
  for (size_t place = 0; place < given.size(); ++place) {
    if (!obeyed.contains(place))
      log.warn(fmt::format("--select {}:{} matches no series.", given[place].name, given[place].rule.text()));
  }
  planes.erase("");
  std::vector<Slot> slots;
  for (const auto& [contrast, own] : planes) {
    for (const Plane plane : own)
      slots.push_back({own.size() > 1 ? fmt::format("{}_{}", contrast, plane_name(plane)) : contrast,
                       rule_for(contrast, plane, given)});
  }
  std::ranges::stable_sort(slots, {}, [](const Slot& slot) { return place_among_contrasts(slot.name); });
  for (Study& study : studies) {
    for (const Slot& slot : slots) {
      if (const StackInfo* stack = scans::last_whole_stack(study.stacks, slot.rule);
          stack != nullptr && stack->problem.empty())
        study.slots[slot.name] = stack;
    }
  }
  warn_of_repeated_t1(studies, slots, log);
  return slots;
}

std::string describe_protocols(const std::vector<Study>& studies, const std::vector<Slot>& slots) {
  struct Seen {
    std::set<std::string_view> series;
    const StackInfo* example;
  };
  std::map<std::tuple<bool, std::string, std::string>, Seen> protocols;
  for (const Study& study : studies) {
    for (const StackInfo* stack : study.stacks) {
      const std::string fate = fate_of(*stack, study, slots);
      Seen& seen = protocols[{fate.starts_with("not placed"), fate, protocol_of(*stack)}];
      seen.series.insert(stack->series_key);
      seen.example = stack;
    }
  }
  std::string text, last;
  for (const auto& [key, seen] : protocols) {
    const auto& [is_unplaced, fate, protocol] = key;
    if (std::exchange(last, fate) != fate) text += fate + '\n';
    const Acquisition& how = seen.example->acquisition;
    text += fmt::format("{:>7}  {}", seen.series.size(), protocol);
    for (const auto& [name, value] : {std::pair("tr", how.repetition_time),
                                      {"te", how.echo_time},
                                      {"ti", how.inversion_time},
                                      {"flip", how.flip_angle}}) {
      if (value > 0) text += fmt::format(", {}={:.5g}", name, value);
    }
    text += '\n';
  }
  return text;
}

StackPins::StackPins(const Listing& listing) {
  std::vector<std::filesystem::path> homes;
  for (const StackInfo& stack : listing.stacks) {
    within_[homes.emplace_back(home_of(stack))];
    by_series_[stack.series_key].push_back(&stack);
  }
  for (size_t place = 0; place < homes.size(); ++place) {
    for (std::filesystem::path above = homes[place];; above = above.parent_path()) {
      if (const auto found = within_.find(above); found != within_.end())
        found->second.push_back(&listing.stacks[place]);
      if (above == above.parent_path()) break;
    }
  }
}

Selector StackPins::of(const StackInfo& stack) const {
  Listing series;
  for (const StackInfo* own : by_series_.at(stack.series_key)) series.stacks.push_back(*own);
  Selector pin = selector_for(series, stack);
  const std::vector<const StackInfo*>& near = within_.at(home_of(stack));
  if (pin.stack) {
    pin.stack = 1 + static_cast<int>(std::ranges::find(near, &stack) - near.begin());
  } else if (stack.series &&
             std::ranges::all_of(near, [&](const StackInfo* own) { return own->series_key == stack.series_key; })) {
    pin.series = stack.series;
  } else {
    pin.uid = stack.series_key;
  }
  return pin;
}

}  // namespace mri
