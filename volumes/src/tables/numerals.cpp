#include "volumes/src/tables/numerals.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Unicode's minus sign, narrow spaces and apostrophe, as their plain forms.
std::string with_plain_marks(std::string_view cell) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> marks{
      {{"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}, {"\u2009", " "}, {"\u2019", "'"}}};
  std::string text(trimmed(cell));
  for (const auto& [fancy, plain] : marks) {
    for (size_t at = text.find(fancy); at != std::string::npos; at = text.find(fancy, at))
      text.replace(at, fancy.size(), plain);
  }
  return text;
}

// Such as 1,250,000 for the comma.
bool is_in_threes(std::string_view digits, char mark) {
  const size_t first = digits.find(mark);
  if (first < 1 || first > 3 || digits.front() == '0' || !is_digits(digits.substr(0, first))) return false;
  for (digits.remove_prefix(first); !digits.empty(); digits.remove_prefix(4)) {
    if (digits.size() < 4 || digits.front() != mark || !is_digits(digits.substr(1, 3))) return false;
  }
  return true;
}

// `digits` has no sign.
std::optional<Numeral> read_digits(std::string digits) {
  Numeral numeral{.ends_in_zero = digits.ends_with('0')};
  const auto is_mark = [](char c) { return c == '.' || c == ',' || c == '\'' || c == ' '; };
  const auto first = std::ranges::find_if(digits, is_mark);
  const char mark = first == digits.end() ? '\0' : *first;
  const bool may_be_decimal = mark == '.' || mark == ',';
  if (may_be_decimal && std::none_of(first + 1, digits.end(), is_mark)) {
    (is_in_threes(digits, mark) ? numeral.doubtful : numeral.decimal) = mark;
  } else if (mark != '\0') {
    const size_t end = digits.find_first_of(!may_be_decimal ? ".," : mark == '.' ? "," : ".");
    if (!is_in_threes(std::string_view(digits).substr(0, end), mark) || digits.find(mark, end) != std::string::npos)
      return std::nullopt;
    numeral.grouped = true;
    numeral.decimal = may_be_decimal ? (mark == '.' ? ',' : '.') : end == std::string::npos ? '\0' : digits[end];
    std::erase(digits, mark);
  }
  const std::optional<double> value = parse_number(digits);
  if (!value) return std::nullopt;
  numeral.value = *value;
  return numeral;
}

// False if it is neither a unit nor a single word.
bool read_unit(std::string_view text, Numeral& numeral) {
  // The first word of each is the name of all.
  constexpr std::array<std::string_view, 9> spellings{" years year yrs yr y yo years_old ",
                                                      " months month mos mo mths ",
                                                      " weeks week wks wk w ",
                                                      " days day d ",
                                                      " hours hour hrs hr h ",
                                                      " ml cc cm3 cm\u00B3 ",
                                                      " mm3 mm\u00B3 ",
                                                      " lb lbs ",
                                                      " % percent "};
  constexpr std::string_view others =
      " min s sec ms kg g mg m cm mm \u00B5m um l dl mm2 cm2 m2 mm\u00B2 cm\u00B2 m\u00B2 t mmhg gy bpm \u00B0 deg ";
  numeral.unit = name_key(text);
  const std::string word = fmt::format(" {} ", numeral.unit);
  numeral.known_unit = others.find(word) != std::string_view::npos || text.find('/') != std::string_view::npos;
  for (const std::string_view names : spellings) {
    if (names.find(word) == std::string_view::npos) continue;
    numeral.unit = names.substr(1, names.find(' ', 1) - 1);
    numeral.known_unit = true;
    return true;
  }
  const auto first = static_cast<unsigned char>(text.front());
  // As in 10x15. A 2 or a 3 may be a power.
  const bool has_second_number = numeral.unit.find_first_of("01456789") != std::string::npos && !numeral.known_unit;
  return (std::isalpha(first) != 0 || first == 0xC2 || first == 0xCE) && text.find(' ') == std::string_view::npos &&
         !has_second_number;
}

std::optional<Numeral> read_dicom_age(std::string_view text) {
  constexpr std::string_view letters = "YMWD";
  constexpr std::array in_a_year{1.0, 12.0, 365.25 / 7, 365.25};
  if (text.size() != 4 || !is_digits(text.substr(0, 3)) || letters.find(text[3]) == std::string_view::npos)
    return std::nullopt;
  return Numeral{.value = *parse_number(text.substr(0, 3)) / in_a_year.at(letters.find(text[3])),
                 .unit = "years",
                 .known_unit = true};
}

}  // namespace

std::optional<Numeral> parse_numeral(std::string_view cell) {
  if (!cell.empty() && std::ranges::all_of(cell, [](char c) { return (c >= '0' && c <= '9') || c == '.'; }))
    return read_digits(std::string(cell));
  if (cell == "2D" || cell == "3D" || cell == "4D") return std::nullopt;  // no days
  const std::string plain = with_plain_marks(cell);
  if (std::optional<Numeral> age = read_dicom_age(plain)) return age;
  std::string_view text = plain;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  size_t end = std::min(text.find_first_not_of("0123456789.,' "), text.size());
  if (end + 1 < text.size() && (text[end] == 'e' || text[end] == 'E')) {
    const size_t exponent = end + (text[end + 1] == '-' || text[end + 1] == '+' ? 2 : 1);
    if (is_digits(text.substr(exponent, 1)))
      end = std::min(text.find_first_not_of("0123456789", exponent), text.size());
  }
  std::optional<Numeral> numeral = read_digits(std::string(trimmed(text.substr(0, end))));
  const std::string_view unit = trimmed(text.substr(end));
  if (!numeral || (!unit.empty() && !read_unit(unit, *numeral))) return std::nullopt;
  numeral->spaced = !unit.empty() && text.substr(0, end).ends_with(' ');
  if (negative) numeral->value = -numeral->value;
  return numeral;
}

}  // namespace mri
