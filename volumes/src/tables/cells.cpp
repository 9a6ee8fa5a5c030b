#include "volumes/internal/tables/cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <limits>

#include "base/internal/letter_case.h"

namespace mri {
namespace {

bool is_one_of(std::string_view key, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, key) != words.end();
}

// Word processors and spreadsheets put Unicode's minus sign for a hyphen.
std::string with_plain_minus(std::string_view text) {
  constexpr std::string_view minus = "\xE2\x88\x92";
  std::string plain;
  for (size_t at = text.find(minus); at != std::string_view::npos; at = text.find(minus)) {
    (plain += text.substr(0, at)) += '-';
    text.remove_prefix(at + minus.size());
  }
  return plain += text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](unsigned char byte) { return byte > ' ' && byte < 128; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;
  constexpr std::array<std::string_view, 5> spaces{" ", "\t", "\r", "\n", "\xC2\xA0"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string name_key(std::string_view name) {
  const std::string text = with_plain_minus(trimmed(name));
  const auto is_in_word = [](unsigned char c) { return c >= 128 || std::isalnum(c) != 0; };
  std::string key;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool joins = c == '-' && at > 0 && at + 1 < text.size() &&
                       ((is_in_word(text[at - 1]) && is_in_word(text[at + 1])) || text.substr(at - 1, 3) == " - ");
    if (c != ' ' && !joins && c != '_' && c != '\n' && c != '\r') {
      key += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (!key.ends_with('_')) {
      key += '_';
    }
  }
  return key;
}

std::string signless_key(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '-', '_');
  return name_key(text);
}

std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name_key(name), name_key);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

std::string shown(std::string_view text) {
  constexpr size_t longest = 80;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 128; })) return true;
  try {
    return std::filesystem::path(std::u8string(text.begin(), text.end())).u32string().empty() == text.empty();
  } catch (const std::filesystem::filesystem_error&) {
    return false;
  }
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string_view without_zeros(std::string_view id) {
  return is_digits(id) ? id.substr(std::min(id.find_first_not_of('0'), id.size() - 1)) : id;
}

bool is_unknown(std::string_view cell) { return is_one_of(name_key(cell), {"", "na", "n/a", "#n/a", "nan", "null"}); }

std::optional<double> parse_number(std::string_view cell) {
  std::string digits = with_plain_minus(trimmed(cell));
  std::ranges::replace(digits, ',', '.');
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  const bool whole_cell = error == std::errc{} && end == digits.data() + digits.size();
  return whole_cell && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

bool is_listed(std::string_view cell, const std::vector<std::string>& words) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    const std::optional<double> number = parse_number(cell);
    return caseless(name_key(cell)) == caseless(name_key(word)) || (number && number == parse_number(word));
  });
}

std::optional<float> parse_label(std::string_view cell, const DataOptions& options) {
  const std::string key = name_key(cell);
  const std::optional<double> number = parse_number(cell);
  if (is_listed(cell, options.positive)) return 1.0F;
  if (is_listed(cell, options.negative)) return 0.0F;
  if (is_unknown(cell) || is_listed(cell, options.unknown)) return std::numeric_limits<float>::quiet_NaN();
  if (number == 1.0 || is_one_of(key, {"yes", "y", "true", "positive", "pos"})) return 1.0F;
  if (number == 0.0 || is_one_of(key, {"no", "n", "false", "negative", "neg"})) return 0.0F;
  return std::nullopt;
}

std::optional<Split> parse_split(std::string_view cell) {
  const std::string key = name_key(cell);
  if (is_one_of(key, {"train", "training"})) return Split::train;
  if (is_one_of(key, {"valid", "val", "validation"})) return Split::valid;
  if (is_one_of(key, {"test", "testing"})) return Split::test;
  return is_unknown(cell) ? std::optional(Split::unassigned) : std::nullopt;
}

std::string_view name_of(Split split) {
  constexpr std::array names{"unassigned", "train", "valid", "test"};
  return names.at(static_cast<size_t>(split));
}

}  // namespace mri
