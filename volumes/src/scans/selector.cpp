// The language of --select.

#include "volumes/src/scans/selector.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/scans/formats.h"

namespace mri {

std::vector<std::string> scans::split(std::string_view text, char separator) {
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

namespace {

using scans::lower_case;
using scans::plane_names;
using scans::split;

constexpr std::string_view next_group = " ; ", rule_mark = " # ", exclusion = "not ";

constexpr std::array<std::pair<std::string_view, std::optional<int> Selector::*>, 4> number_keys{
    {{"series", &Selector::series},
     {"echo", &Selector::echo},
     {"volume", &Selector::volume},
     {"stack", &Selector::stack}}};

constexpr std::array<std::pair<std::string_view, std::optional<std::string> Selector::*>, 4> text_keys{
    {{"description", &Selector::description},
     {"type", &Selector::type},
     {"uid", &Selector::uid},
     {"contrast", &Selector::contrast}}};

// Returns whether it understood.
bool set_field(Selector& selector, const std::string& key, const std::string& value) {
  for (const auto& [name, field] : text_keys) {
    if (key != name) continue;
    selector.*field = value;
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

// By key. NaN where the headers do not say.
std::optional<double> amount_in(const StackInfo& info, const std::string& key) {
  const Acquisition& how = info.acquisition;
  const auto stated = [](double value) { return value > 0 ? value : NAN; };
  if (key == "tr") return stated(how.repetition_time);
  if (key == "te") return stated(how.echo_time);
  if (key == "ti") return how.inversion_time;
  if (key == "flip") return stated(how.flip_angle);
  if (key == "b") return info.b_value.value_or(NAN);
  if (key == "agent") return how.has_agent ? 1 : 0;
  if (key == "slices") return info.grid.shape.at(info.grid.likely_slice_axis());
  return std::nullopt;
}

// Returns whether it understood.
bool add_term(Selector& selector, const std::string& term) {
  const size_t mark = term.find_first_of("=<>");
  if (mark == std::string::npos || mark == 0 || term.find('=', mark + 1) != std::string::npos) return false;
  const bool negates = term[mark] == '=' && term[mark - 1] == '!';
  const Selector::Condition condition{lower_case(std::string(trimmed(term.substr(0, negates ? mark - 1 : mark)))),
                                      negates ? '!' : term[mark], split(term.substr(mark + 1), '|')};
  const bool is_plain = condition.relation == '=' && condition.values.size() == 1;
  if (is_plain && (condition.key == "b" || !amount_in({}, condition.key)))
    return set_field(selector, condition.key, condition.values[0]);
  selector.conditions.push_back(condition);
  return std::ranges::all_of(condition.values, [&](const std::string& value) {
    Selector alone;
    return amount_in({}, condition.key) ? parse_number(value).has_value()
                                        : term[mark] == '=' && set_field(alone, condition.key, value);
  });
}

bool meets(const StackInfo& info, const Selector::Condition& condition) {
  const std::optional<double> amount = amount_in(info, condition.key);
  const auto fits = [&](const std::string& value) {
    const double number = parse_number(value).value_or(NAN);
    if (condition.relation == '<' || condition.relation == '>')
      return condition.relation == '<' ? amount < number : amount > number;
    if (amount) return std::abs(*amount - number) <= 0.02 * number;
    Selector alone;
    set_field(alone, condition.key, value);
    return alone.matches(info);
  };
  return std::ranges::any_of(condition.values, fits) != (condition.relation == '!');
}

bool meets_fields(const StackInfo& info, const Selector& own) {
  const auto fits_type = [&](const std::string& part) { return fits_pattern(*own.type, part); };
  return (!own.uid || own.uid == info.series_key) && (!own.contrast || own.contrast == info.contrast) &&
         (!own.plane || own.plane == info.plane) && (!own.series || own.series == info.series) &&
         (!own.echo || own.echo == info.echo) && (!own.volume || own.volume == info.volume) &&
         (!own.stack || own.stack == info.number) &&
         (!own.b_value || (info.b_value && scans::is_same_b_value(*own.b_value, *info.b_value))) &&
         (!own.description || fits_pattern(*own.description, info.description)) &&
         (!own.type || fits_type(info.image_type) || std::ranges::any_of(split(info.image_type, '/'), fits_type)) &&
         std::ranges::all_of(own.conditions, [&](const Selector::Condition& one) { return meets(info, one); });
}

Selector parse_group(std::string_view text) {
  Selector selector;
  selector.excludes = trimmed(text).starts_with(exclusion);
  for (const std::string& term : split(selector.excludes ? trimmed(text).substr(exclusion.size()) : text, ',')) {
    if (term.empty() || add_term(selector, term)) continue;
    throw Error(fmt::format(
        "Cannot select stacks by \"{}\". Use description=PATTERN, type=PATTERN, plane=axial|coronal|sagittal, "
        "contrast=NAME, "
        "b=N, tr=N, te=N, ti=N, flip=N, agent=1, slices=N, series=N, echo=N, volume=N or stack=N, with commas between "
        "them. "
        "| means or, != not, and < and > compare b, times and the like. Echoes, volumes and stacks count from 1.",
        term));
  }
  return selector;
}

}  // namespace

Selector Selector::parse(std::string_view text) {
  const size_t remark = text.find(rule_mark);
  std::vector<Selector> groups;
  for (const auto group : std::views::split(text.substr(0, remark), next_group))
    groups.push_back(parse_group({group.begin(), group.end()}));
  Selector selector = groups.empty() ? Selector() : groups.front();
  if (groups.size() > 1) selector.otherwise.assign(groups.begin() + 1, groups.end());
  if (remark != std::string_view::npos) selector.rule = trimmed(text.substr(remark + rule_mark.size()));
  return selector;
}

std::string Selector::text() const {
  std::vector<std::string> terms;
  for (const auto& [name, field] : text_keys) {
    if (this->*field) terms.push_back(fmt::format("{}={}", name, *(this->*field)));
  }
  if (plane) terms.push_back(fmt::format("plane={}", plane_names[static_cast<size_t>(*plane)]));
  if (b_value) terms.push_back(fmt::format("b={}", *b_value));
  for (const auto& [name, field] : number_keys) {
    if (this->*field) terms.push_back(fmt::format("{}={}", name, *(this->*field)));
  }
  for (const auto& [key, relation, values] : conditions)
    terms.push_back(fmt::format("{}{}{}{}", key, relation, relation == '!' ? "=" : "", fmt::join(values, "|")));
  std::string all = fmt::format("{}{}", excludes ? exclusion : "", fmt::join(terms, ","));
  for (const Selector& group : otherwise) all += fmt::format("{}{}", next_group, group.text());
  return all;
}

bool Selector::goes_by_contrast() const {
  return contrast || std::ranges::any_of(otherwise, &Selector::goes_by_contrast);
}

bool Selector::matches(const StackInfo& info) const {
  if (meets_fields(info, *this)) return !excludes;
  for (const Selector& group : otherwise) {
    if (meets_fields(info, group)) return !group.excludes;
  }
  return otherwise.empty() ? excludes : excludes && std::ranges::all_of(otherwise, &Selector::excludes);
}

}  // namespace mri
