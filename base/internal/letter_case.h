#pragma once

#include <string>
#include <string_view>

namespace mri {

/// The same for texts that differ only in letter case, in any alphabet, or in how their accents are encoded. In a build
/// without utf8proc, and in text that is not UTF-8, only A to Z are folded.
std::u32string caseless(std::string_view text);

/// Whether `text` fits a pattern with * and ?, in any case. Not fnmatch(), for which the brackets that descriptions
/// often hold are syntax.
bool fits_pattern(std::string_view pattern, std::string_view text);

/// Empty, or a warning that this build matches letters of the pattern only in the case that they are written in.
std::string letter_case_caveat(std::string_view pattern);

}  // namespace mri
