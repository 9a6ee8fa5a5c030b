#include "volumes/src/scans/patient_ids.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "volumes/src/scans/formats.h"

namespace mri {

bool is_placeholder_id(std::string_view patient_id) {
  constexpr std::array<std::string_view, 17> words{
      "anon", "anonym", "anonymous", "anonymized", "anonymised", "deidentified", "removed", "redacted",   "unknown",
      "none", "null",   "na",        "id",         "patient",    "patientid",    "noid",    "anonymousid"};
  std::string word = scans::lower_case(std::string(patient_id));
  std::erase_if(word, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; });
  const bool crossed_out = !patient_id.empty() && word.find_first_not_of('x') == std::string::npos;
  return crossed_out || std::ranges::count(words, word) > 0;
}

}  // namespace mri
