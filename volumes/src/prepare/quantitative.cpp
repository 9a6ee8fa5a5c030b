#include "volumes/src/prepare/quantitative.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

namespace mri {
namespace {

// In lower case, and without a number at the end of a word that is longer than "t1", as in "adc1500".
std::vector<std::string> words_in_name(std::string_view name) {
  std::string text;
  for (const unsigned char letter : name) {
    if (letter != '*') text += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
  }
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    const size_t letters = word.find_last_not_of("0123456789") + 1;
    words.push_back(letters > 1 && !word.starts_with("qt") ? word.substr(0, letters) : word);
  }
  return words;
}

bool has_word_for_mr_map(const std::vector<std::string>& words) {
  static const std::set<std::string> alone = {"adc", "dadc", "eadc", "qsm", "pdff", "qt1", "qt2"};
  static const std::set<std::string> before_map = {"t1",  "t2", "t2s", "t2star", "t1rho", "r1",  "r2",  "r2s", "r2star",
                                                   "adc", "fa", "md",  "chi",    "ecv",   "cbf", "mtr", "ff",  "star"};
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string &word = words[index], next = index + 1 < words.size() ? words[index + 1] : "";
    if (alone.contains(word) || (word == "apparent" && next == "diffusion")) return true;
    if (before_map.contains(word) && next.starts_with("map")) return true;
    if (const size_t map = word.find("map"); map != std::string::npos && before_map.contains(word.substr(0, map)))
      return true;
  }
  return false;
}

}  // namespace

bool names_a_map(std::string_view name) {
  static const std::set<std::string> of_ct = {"ct", "cta", "ncct", "cect"};
  const std::vector<std::string> words = words_in_name(name);
  return has_word_for_mr_map(words) ||
         std::ranges::any_of(words, [](const std::string& word) { return of_ct.contains(word); });
}

bool is_map(const StackInfo& stack) {
  if (stack.modality.empty()) return names_a_map(stack.description);
  // In the description of an MR series, "CT" is the cervicothoracic spine.
  const std::vector<std::string> type = words_in_name(stack.image_type);
  return stack.modality == "CT" || has_word_for_mr_map(type) || std::ranges::count(type, "fa") > 0 ||
         has_word_for_mr_map(words_in_name(stack.description));
}

}  // namespace mri
