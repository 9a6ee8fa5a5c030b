#include "volumes/src/tables/workbook_cells.h"

#include <fmt/format.h>

#include <charconv>
#include <chrono>
#include <cmath>

#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

std::string date_as_text(double serial, bool from_1904) {
  using namespace std::chrono;
  const seconds since(std::llround(serial * 86400));
  const days whole = floor<days>(since);
  const year_month_day day(sys_days(from_1904 ? 1904y / 1 / 1 : 1899y / 12 / 30) + whole);
  const hh_mm_ss time(since - whole);
  std::string date = fmt::format("{}-{:02}-{:02}", static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                                 static_cast<unsigned>(day.day()));
  if (since == whole) return date;
  return fmt::format("{} {:02}:{:02}:{:02}", date, time.hours().count(), time.minutes().count(),
                     time.seconds().count());
}

}  // namespace

NumberFormat number_format(int id, std::string_view code) {
  if (code.empty()) return {.date = (id >= 14 && id <= 17) || id == 22};
  if (code.size() <= 32 && code.find_first_not_of('0') == std::string_view::npos) return {.digits = code.size()};
  // What is quoted, escaped or in brackets is no placeholder.
  for (size_t at = 0; at < code.size(); ++at) {
    if (std::string_view("dDyY").find(code[at]) != std::string_view::npos) return {.date = true};
    if (code[at] == '\\') {
      ++at;
    } else if (code[at] == '"' || code[at] == '[') {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    }
  }
  return {};
}

std::string number_as_text(std::string_view stored, NumberFormat format, bool from_1904) {
  const std::optional<double> number = parse_number(stored);
  if (!number) return std::string(stored);
  if (format.date && *number >= 0 && *number < 3e6) return date_as_text(*number, from_1904);
  // Excel shows 15 digits, and stores 17.
  const std::string text = is_digits(stored) ? std::string(stored) : fmt::format("{:.15g}", *number);
  return is_digits(text) ? fmt::format("{:0>{}}", text, format.digits) : text;
}

std::string unescaped_text(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char code = 0;
    const std::string_view next = text.substr(at, 7);
    const bool escape = next.size() == 7 && next.starts_with("_x00") && next.ends_with('_') &&
                        std::from_chars(&next[4], &next[6], code, 16).ptr == &next[6] && code > 0 && code < 128;
    plain += escape ? static_cast<char>(code) : text[at];
    at += escape ? 6 : 0;
  }
  return plain;
}

std::optional<CellPlace> parse_cell_place(std::string_view text) {
  const size_t letters = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (letters == 0 || letters > 3 || !is_digits(text.substr(letters)) || text.size() - letters > 7) return std::nullopt;
  size_t column = 0;
  for (const char letter : text.substr(0, letters)) column = column * 26 + (letter - 'A' + 1);
  return CellPlace{std::stoi(std::string(text.substr(letters))), column - 1};
}

}  // namespace mri
