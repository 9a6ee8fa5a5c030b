#include "volumes/src/layouts/subject_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

// A run of letters or of digits.
struct NamePart {
  size_t start, end;
  std::string word;  // in lower case, between spaces

  [[nodiscard]] bool is_in(std::string_view words) const { return words.find(word) != std::string_view::npos; }
};

std::vector<NamePart> parts_of_name(std::string_view name) {
  const auto is_figure = [&](size_t at) { return name[at] >= '0' && name[at] <= '9'; };
  std::vector<NamePart> parts;
  for (size_t start = 0, end = 1; start < name.size(); start = end++) {
    if (!is_letter_or_digit(name[start])) continue;
    while (end < name.size() && is_letter_or_digit(name[end]) && is_figure(end) == is_figure(start)) ++end;
    parts.push_back({start, end, fmt::format(" {} ", name_key(name.substr(start, end - start)))});
  }
  return parts;
}

std::string bids_subject_in(std::string_view name) {
  constexpr std::string_view entity = "sub-";
  for (size_t at = name.rfind(entity); at != std::string_view::npos; at = name.substr(0, at).rfind(entity)) {
    size_t end = at + entity.size();
    while (end < name.size() && is_letter_or_digit(name[end])) ++end;
    const std::string subject(name.substr(at, end - at));
    // "sub-acute" is a word, unless a session follows it or the file repeats its folder's name.
    const bool labels = has_digit(subject) || name.substr(end).find("ses-") == 1 || name.find(subject + '/') < at;
    if ((at == 0 || !is_letter_or_digit(name[at - 1])) && subject != entity && labels) return subject;
  }
  return "";
}

}  // namespace

std::string standard_subject_in(std::string_view name) {
  if (std::string subject = bids_subject_in(name); !subject.empty()) return subject;
  const size_t at = name.find("_S_");
  const bool of_adni = at != std::string_view::npos && at >= 3 && at + 7 <= name.size() &&
                       is_digits(name.substr(at - 3, 3)) && is_digits(name.substr(at + 3, 4));
  if (!of_adni) return "";
  return std::string(name.substr(at - 3, name.find_first_not_of("0123456789", at + 3) - (at - 3)));
}

std::string numbered_subject_in(std::string_view name) {
  constexpr std::string_view subjects = " sub subj subject patient pat participant ";
  constexpr std::string_view visits = " ses sess session visit timepoint tp ";
  constexpr std::string_view named_visits = " baseline followup preop postop ";
  constexpr std::string_view no_persons = " site center centre hospital scanner batch fold cohort group class t ";
  const std::vector<NamePart> parts = parts_of_name(name);
  const auto is_numbered = [&](size_t part) {
    return part + 1 < parts.size() && has_digit(parts[part + 1].word) && parts[part + 1].start <= parts[part].end + 1 &&
           name[parts[part].end] != '/';
  };
  for (size_t part = 0; part < parts.size(); ++part) {
    const bool numbered = is_numbered(part);
    const size_t end = parts[numbered ? part + 1 : part].end;
    const bool stands_alone = end == name.size() || !is_letter_or_digit(name[end]);
    if (parts[part].is_in(subjects) && numbered && stands_alone) return std::string(name.substr(0, end));
    // OASIS counts visits as in OAS2_0001_MR1.
    const bool of_oasis = parts[part].is_in(" mr ") && numbered && end == parts[part].end + 1 && part > 0 &&
                          name[parts[part].start - 1] == '_';
    if (!parts[part].is_in(named_visits) && !(parts[part].is_in(visits) && numbered) && !of_oasis) continue;
    if (part > 0 && has_digit(parts[part - 1].word) && (part < 2 || !parts[part - 2].is_in(no_persons)))
      return std::string(name.substr(0, parts[part - 1].end));
    // The visit may come first, as in visit2/P07.nii.
    const size_t after = parts[part].is_in(named_visits) ? parts[part].end : end;
    if (part > 0 || after == name.size() || is_letter_or_digit(name[after])) continue;
    const std::string_view rest = name.substr(after + 1);
    const std::string subject = numbered_subject_in(rest);
    return subject.empty() ? std::string(rest.substr(0, rest.find_first_of("./"))) : subject;
  }
  return "";
}

}  // namespace mri
