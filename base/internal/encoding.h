#pragma once

#include <string>
#include <string_view>

namespace mri {

/// Through iconv, by its names for encodings. Throws an Error that continues a sentence about the file.
std::string to_utf8(std::string_view bytes, const std::string& encoding);

}  // namespace mri
