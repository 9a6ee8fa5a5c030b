// Choosing one stack among those of a path.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/selector.h"

namespace mri {
namespace {

using scans::plane_names;
using scans::split;
using Stacks = std::vector<const StackInfo*>;

Stacks candidates(const Listing& listing, const Selector& selector, size_t* localisers_left_out = nullptr) {
  // A model that was trained on an export also takes a file of another format.
  if (selector.goes_by_contrast() && listing.stacks.size() == 1 &&
      (selector.takes_lone_stack || listing.stacks.front().series_key.empty()))
    return {listing.stacks.data()};
  Stacks found;
  for (const StackInfo& stack : listing.stacks) {
    if (selector.matches(stack)) found.push_back(&stack);
  }
  if (!found.empty() && selector.goes_by_contrast()) return {scans::last_whole_stack(found, selector)};
  if (std::ranges::all_of(found, &StackInfo::localiser)) return found;
  const size_t left_out = std::erase_if(found, [](const StackInfo* stack) { return stack->localiser; });
  if (localisers_left_out != nullptr) *localisers_left_out = left_out;
  return found;
}

// A pattern for `text` that survives Selector::parse() and a shell's single quotes.
std::string as_pattern(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view(",='|;#").find(letter) != std::string_view::npos; }, '?');
  return text;
}

[[noreturn]] void ask_to_choose(const Listing& listing, const std::string& situation, const Stacks& shown) {
  constexpr size_t most_shown = 20;
  std::string message = fmt::format("{} {}:\n", listing.path.string(), situation);
  for (size_t i = 0; i < std::min(shown.size(), most_shown); ++i) {
    const std::string choice = selector_for(listing, *shown[i]).text();
    message += fmt::format("  {}{}\n", describe(*shown[i]), choice.empty() ? "" : "  --select '" + choice + "'");
  }
  if (shown.size() > most_shown) message += fmt::format("  and {} more\n", shown.size() - most_shown);
  for (const std::string& note : listing.notes) message += note + '\n';
  throw Error(
      message +
      "Choose one by description, plane, echo, b-value or volume: with --select for all exams, or in a manifest's "
      "\"select\" column for one row.");
}

}  // namespace

const StackInfo* scans::last_whole_stack(const Stacks& stacks, const Selector& selector) {
  Stacks found;
  std::ranges::copy_if(stacks, std::back_inserter(found),
                       [&](const StackInfo* stack) { return selector.matches(*stack); });
  const auto depth_of = [](const StackInfo* stack) { return static_cast<double>(stack->grid.shape[2]); };
  // A repeat may be planned a few slices shorter, but one that was broken off lacks more.
  const auto is_whole = [&](const StackInfo* stack) {
    return std::ranges::none_of(found, [&](const StackInfo* other) {
      const bool is_repeat = other->description == stack->description ||
                             std::abs(other->acquisition.echo_time - stack->acquisition.echo_time) < 0.1;
      return is_repeat && other->problem.empty() && depth_of(stack) < 0.9 * depth_of(other);
    });
  };
  const auto best = std::ranges::max_element(found, {}, [&](const StackInfo* stack) {
    return std::tuple(stack->problem.empty(), !stack->localiser, is_whole(stack),
                      !stack->image_type.starts_with("DERIVED"), stack->acquisition.moment, stack->series,
                      stack->volume);
  });
  return best == found.end() ? nullptr : *best;
}

bool scans::lacks_series(const Listing& listing, const Selector& selector) {
  return listing.problems.empty() && !listing.stacks.empty() && candidates(listing, selector).empty();
}

Selector selector_for(const Listing& listing, const StackInfo& stack) {
  const auto rivals = [&](const Selector& selector) {
    const Stacks found = candidates(listing, selector);
    return found.size() - std::ranges::count(found, stack.number, &StackInfo::number);
  };
  Selector chosen;
  size_t left = rivals(chosen);
  // Terms that mean the same in other exams come first.
  const auto try_term = [&](auto field, const auto& value) {
    Selector narrower = chosen;
    narrower.*field = value;
    if (left == 0 || !narrower.matches(stack)) return;
    if (const size_t now_left = rivals(narrower); now_left < left) {
      chosen = narrower;
      left = now_left;
    }
  };
  if (!stack.description.empty()) try_term(&Selector::description, as_pattern(stack.description));
  try_term(&Selector::plane, stack.plane);
  try_term(&Selector::echo, stack.echo);
  for (const std::string& part : split(stack.image_type, '/')) {
    if (!part.empty()) try_term(&Selector::type, as_pattern(part));
  }
  if (!stack.image_type.empty()) try_term(&Selector::type, as_pattern(stack.image_type));
  if (stack.b_value) try_term(&Selector::b_value, std::round(*stack.b_value));
  try_term(&Selector::series, stack.series);
  try_term(&Selector::volume, stack.volume);
  if (left > 0) {
    chosen = {};
    chosen.stack = stack.number;
  }
  // A later term may have made an earlier one needless.
  const auto try_without = [&](auto field) {
    Selector wider = chosen;
    (wider.*field).reset();
    if (wider != chosen && rivals(wider) == 0) chosen = wider;
  };
  try_without(&Selector::series);
  try_without(&Selector::b_value);
  try_without(&Selector::type);
  try_without(&Selector::echo);
  try_without(&Selector::plane);
  try_without(&Selector::description);
  return chosen;
}

const StackInfo& choose_stack(const Listing& listing, const Selector& selector, std::vector<std::string>& notes) {
  size_t localisers = 0;
  const Stacks found = candidates(listing, selector, &localisers);
  const std::string path = listing.path.string();
  // Without a selector, the damaged file may be the very stack that was meant.
  if (!listing.problems.empty() &&
      (found.empty() || selector == Selector{} || (found.size() == 1 && found[0]->localiser))) {
    throw Error(fmt::to_string(fmt::join(listing.problems, "\n")));
  }
  if (listing.stacks.empty()) {
    throw Error(fmt::format(
        "{} holds no scan. Give DICOM, NIfTI, NRRD, MetaImage, MGZ or .npy files, or pictures of slices.{}{}", path,
        listing.notes.empty() ? "" : " ", fmt::join(listing.notes, " ")));
  }
  if (found.empty()) {
    Stacks all;
    for (const StackInfo& stack : listing.stacks) all.push_back(&stack);
    const std::string caveat = letter_case_caveat(selector.text());
    ask_to_choose(listing,
                  fmt::format("has no stack with {}. {}{}It holds", selector.text(), caveat, caveat.empty() ? "" : " "),
                  all);
  }
  if (found.size() > 1) {
    const std::string with = selector == Selector{} ? "" : " with " + selector.text();
    ask_to_choose(listing, fmt::format("holds {} stacks{}", found.size(), with), found);
  }
  const auto is_another_series = [&](const StackInfo& stack) {
    return selector.matches(stack) && stack.series_key != found.front()->series_key;
  };
  // Two T1 may be from before and after an injection that neither header states.
  if (selector.goes_by_contrast() && std::ranges::any_of(listing.stacks, is_another_series))
    notes.push_back(fmt::format("{}: several series match {}, and the last whole one is taken: {}.", path,
                                selector.text(), describe(*found.front())));
  if (localisers > 0) notes.push_back(fmt::format("{}: left out {} localiser stack(s).", path, localisers));
  if (found.front()->localiser) notes.push_back(path + ": the stack that is read looks like a localiser.");
  notes.insert(notes.end(), listing.problems.begin(), listing.problems.end());
  return *found.front();
}

std::string describe(const StackInfo& stack) {
  std::string line = fmt::format("\"{}\"", stack.description);
  if (stack.series) line += fmt::format(" series {}", *stack.series);
  if (!stack.image_type.empty()) line += ", " + stack.image_type;
  if (stack.plane != Plane::unknown) line += fmt::format(", {}", plane_names[static_cast<size_t>(stack.plane)]);
  if (stack.echo > 1) line += fmt::format(", echo {}", stack.echo);
  if (stack.b_value > 0) line += fmt::format(", b={:g}", *stack.b_value);
  if (stack.volume > 1) line += fmt::format(", volume {}", stack.volume);
  line += fmt::format(", {}", fmt::join(stack.grid.shape, " x "));
  if (stack.grid.has_spacing) line += fmt::format(", {:.3g} mm", fmt::join(stack.grid.spacing(), " x "));
  return stack.localiser ? line + ", localiser" : line;
}

}  // namespace mri
