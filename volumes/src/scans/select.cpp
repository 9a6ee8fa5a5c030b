// Choosing one stack among those of a path.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/src/scans/formats.h"

namespace mri {
namespace {

using scans::lower_case;
using Stacks = std::vector<const StackInfo*>;

constexpr std::array<std::string_view, 4> plane_names{"unknown", "axial", "coronal", "sagittal"};
constexpr std::array<std::pair<std::string_view, std::optional<int> Selector::*>, 4> number_keys{
    {{"series", &Selector::series},
     {"echo", &Selector::echo},
     {"volume", &Selector::volume},
     {"stack", &Selector::stack}}};

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else if (letter != ' ' || !parts.back().empty()) {
      parts.back() += letter;
    }
  }
  for (std::string& part : parts) part.erase(part.find_last_not_of(' ') + 1);
  return parts;
}

// Returns whether it understood.
bool set_field(Selector& selector, const std::string& key, const std::string& value) {
  if (key == "description" || key == "type") {
    (key == "type" ? selector.type : selector.description) = value;
    return true;
  }
  if (key == "plane") {
    const auto* name = std::ranges::find(plane_names, lower_case(value));
    if (name != plane_names.end()) selector.plane = static_cast<Plane>(name - plane_names.begin());
    return name != plane_names.end();
  }
  const char* last = value.data() + value.size();
  if (key == "b" || key == "bval" || key == "bvalue" || key == "b-value" || key == "b_value") {
    const auto [end, failure] = std::from_chars(value.data(), last, selector.b_value.emplace());
    return failure == std::errc() && end == last && *selector.b_value >= 0 && std::isfinite(*selector.b_value);
  }
  for (const auto& [name, field] : number_keys) {
    if (key != name) continue;
    const auto [end, failure] = std::from_chars(value.data(), last, (selector.*field).emplace());
    return failure == std::errc() && end == last && (key == "series" || *(selector.*field) >= 1);
  }
  return false;
}

Stacks candidates(const Listing& listing, const Selector& selector, size_t* localisers_left_out = nullptr) {
  Stacks found;
  for (const StackInfo& stack : listing.stacks) {
    if (selector.matches(stack)) found.push_back(&stack);
  }
  if (std::ranges::all_of(found, &StackInfo::localiser)) return found;
  const size_t left_out = std::erase_if(found, [](const StackInfo* stack) { return stack->localiser; });
  if (localisers_left_out != nullptr) *localisers_left_out = left_out;
  return found;
}

// A pattern for `text` that survives Selector::parse() and a shell's single quotes.
std::string as_pattern(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == ',' || letter == '=' || letter == '\''; }, '?');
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

Selector Selector::parse(std::string_view text) {
  Selector selector;
  for (const std::string& term : split(text, ',')) {
    const std::vector<std::string> sides = split(term, '=');
    if (term.empty() || (sides.size() == 2 && set_field(selector, lower_case(sides[0]), sides[1]))) continue;
    throw Error(fmt::format(
        "Cannot select stacks by \"{}\". Use description=PATTERN, type=PATTERN, plane=axial|coronal|sagittal, "
        "b=N, series=N, echo=N, volume=N or stack=N, with commas between them. Echoes, volumes and stacks count from "
        "1.",
        term));
  }
  return selector;
}

std::string Selector::text() const {
  std::vector<std::string> terms;
  if (description) terms.push_back("description=" + *description);
  if (type) terms.push_back("type=" + *type);
  if (plane) terms.push_back(fmt::format("plane={}", plane_names[static_cast<size_t>(*plane)]));
  if (b_value) terms.push_back(fmt::format("b={}", *b_value));
  for (const auto& [name, field] : number_keys) {
    if (this->*field) terms.push_back(fmt::format("{}={}", name, *(this->*field)));
  }
  return fmt::to_string(fmt::join(terms, ","));
}

bool Selector::matches(const StackInfo& info) const {
  const auto fits_type = [&](const std::string& part) { return fits_pattern(*type, part); };
  return (!plane || plane == info.plane) && (!series || series == info.series) && (!echo || echo == info.echo) &&
         (!volume || volume == info.volume) && (!stack || stack == info.number) &&
         (!b_value || (info.b_value && scans::is_same_b_value(*b_value, *info.b_value))) &&
         (!description || fits_pattern(*description, info.description)) &&
         (!type || fits_type(info.image_type) || std::ranges::any_of(split(info.image_type, '/'), fits_type));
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
    throw Error(fmt::format("{} holds no scan. Give DICOM, NIfTI, NRRD, MetaImage or .npy files.{}{}", path,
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
