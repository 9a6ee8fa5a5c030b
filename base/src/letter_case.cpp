#include "base/internal/letter_case.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#ifdef MRI_WITH_UTF8PROC
#include <utf8proc.h>
#endif

namespace mri {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return letter < 128; });
}

std::u32string caseless_bytes(std::string_view text) {
  std::u32string letters;
  for (const unsigned char letter : text)
    letters.push_back(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
  return letters;
}

}  // namespace

#ifdef MRI_WITH_UTF8PROC

std::u32string caseless(std::string_view text) {
  if (is_ascii(text)) return caseless_bytes(text);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &folded,
                   static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE | UTF8PROC_COMPAT));
  const std::unique_ptr<void, decltype(&std::free)> owner(folded, std::free);
  if (size < 0) return caseless_bytes(text);
  constexpr utf8proc_int32_t dotless_i = 0x131;
  constexpr utf8proc_int32_t dot_above = 0x307;
  std::u32string letters;
  for (utf8proc_ssize_t at = 0; at < size;) {
    utf8proc_int32_t letter = 0;
    at += utf8proc_iterate(folded + at, size - at, &letter);
    // Turkish pairs its four kinds of i in another way than other languages, so they all count as one.
    if (letter != dot_above || !letters.ends_with(U'i')) letters += letter == dotless_i ? U'i' : letter;
  }
  return letters;
}

std::string letter_case_caveat(std::string_view /*pattern*/) { return ""; }

#else

std::u32string caseless(std::string_view text) { return caseless_bytes(text); }

std::string letter_case_caveat(std::string_view pattern) {
  return is_ascii(pattern) ? "" : "This build ignores the case of A to Z only, which -DMRI_WITH_UTF8PROC=ON changes.";
}

#endif

bool fits_pattern(std::string_view pattern, std::string_view text) {
  const std::u32string wanted = caseless(pattern);
  const std::u32string letters = caseless(text);
  size_t next = 0;
  size_t after_star = 0;
  size_t retry = 0;
  for (size_t at = 0; at < letters.size();) {
    if (next < wanted.size() && wanted[next] == '*') {
      after_star = ++next;
      retry = at;
    } else if (next < wanted.size() && (wanted[next] == '?' || wanted[next] == letters[at])) {
      ++next;
      ++at;
    } else if (after_star > 0) {
      next = after_star;
      at = ++retry;
    } else {
      return false;
    }
  }
  return wanted.find_first_not_of('*', next) == std::u32string::npos;
}

}  // namespace mri
