#include "base/internal/sha256.h"

#ifdef MRI_WITH_OPENSSL

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

std::optional<std::string> mri::sha256_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

#else

std::optional<std::string> mri::sha256_of(std::string_view /*bytes*/) { return std::nullopt; }

#endif
