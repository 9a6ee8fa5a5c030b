#include "volumes/internal/layouts/patients.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/internal/letter_case.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Spaces, marks of no width, and dashes.
bool is_gap(char32_t c) {
  return c <= U' ' || c == 0xA0 || c == 0xAD || (c >= 0x2000 && c <= 0x2015) || c == 0x202F || c == 0x205F ||
         c == 0x2060 || c == 0x3000 || c == 0xFEFF;
}

// In lower case, with a plain space for each gap.
std::string folded(std::string_view name) {
  std::u32string text = caseless(name);
  std::ranges::replace_if(text, is_gap, U' ');
  const std::u8string bytes = std::filesystem::path(text).u8string();
  return {bytes.begin(), bytes.end()};
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// "P-007" gives "A-999".
std::string shape_of(std::string name) {
  for (char& c : name) c = is_digit(c) ? '9' : c >= 'a' && c <= 'z' ? 'a' : c >= 'A' && c <= 'Z' ? 'A' : c;
  return name;
}

}  // namespace

std::string patient_key(std::string_view name) {
  const std::string plain = folded(name);
  std::string_view text = trimmed(plain);
  if (text.ends_with(".0") && is_digits(text.substr(0, text.size() - 2))) text.remove_suffix(2);
  std::string key;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!is_digit(text[i])) {
      // A first hyphen may be a minus sign.
      if (i == 0 || (text[i] != ' ' && text[i] != '-' && text[i] != '_')) key += text[i];
      continue;
    }
    while (text[i] == '0' && i + 1 < text.size() && is_digit(text[i + 1])) ++i;
    while (i + 1 < text.size() && is_digit(text[i + 1])) key += text[i++];
    key += {text[i], ' '};
  }
  return key;
}

// An id that stands in for a patient is taken as it is spelt, unless a named patient matches it.
std::vector<int> number_patients(const std::vector<Exam>& exams) {
  std::vector<int> firsts(exams.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  const auto is_named = [](const Exam& exam) { return !exam.patient.empty() && exam.patient != exam.id; };
  std::unordered_map<std::string, int> first_of;
  for (int& place : firsts) {
    if (is_named(exams[place])) place = first_of.try_emplace(patient_key(exams[place].patient), place).first->second;
  }
  for (size_t exam = 0; exam < exams.size() && !first_of.empty(); ++exam) {
    if (is_named(exams[exam]) || exams[exam].patient.empty()) continue;
    if (const auto named = first_of.find(patient_key(exams[exam].patient)); named != first_of.end())
      firsts[exam] = named->second;
  }
  return firsts;
}

void unify_patients(Roster& roster) {
  std::vector<Exam> exams;
  exams.reserve(roster.entries.size());
  std::map<std::string, int> shapes;
  for (const RosterEntry& entry : roster.entries) {
    exams.push_back({entry.exam.id, entry.exam.patient, {}, {}});
    ++shapes[shape_of(entry.exam.patient)];
  }
  const std::vector<int> patient_of = number_patients(exams);
  std::map<int, std::set<std::string>> spellings;
  for (size_t exam = 0; exam < exams.size(); ++exam) spellings[patient_of[exam]].insert(exams[exam].patient);
  std::erase_if(spellings, [](const auto& patient) { return patient.second.size() < 2; });
  if (spellings.empty()) return;

  // Splits follow from the names, so the one that is most like the rest gives the split of a clean table.
  for (size_t exam = 0; exam < exams.size(); ++exam) {
    if (const auto found = spellings.find(patient_of[exam]); found != spellings.end())
      roster.entries[exam].exam.patient =
          std::ranges::max(found->second, {}, [&](const std::string& name) { return shapes[shape_of(name)]; });
  }
  constexpr size_t most_shown = 10;
  std::vector<std::string> examples;
  for (const auto& [patient, names] : spellings | std::views::take(most_shown))
    examples.push_back(fmt::to_string(fmt::join(names | std::views::transform(shown), " and ")));
  roster.doubts.push_back(
      {Problem::Kind::leak,
       fmt::format("Some patients are spelt in several ways, and each is taken as one patient ({}): {}{}. If they are "
                   "different people, give them different names.",
                   spellings.size(), fmt::join(examples, "; "), spellings.size() > most_shown ? "; and more" : "")});
}

}  // namespace mri
