#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mri {

/// In hexadecimal. Nothing in a build without OpenSSL.
std::optional<std::string> sha256_of(std::string_view bytes);

}  // namespace mri
