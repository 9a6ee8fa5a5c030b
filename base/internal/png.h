#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mri {

/// Whether the build found LodePNG and OpenSSL, without which the others throw.
bool can_encode_png();

/// `pixels` holds rows of grey bytes, or of red, green and blue ones.
std::string encode_png(const std::vector<uint8_t>& pixels, size_t width, size_t height);

/// A PNG as the `src` of an image in a page.
std::string data_uri(const std::string& png);

}  // namespace mri
