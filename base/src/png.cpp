#include "base/internal/png.h"

#include "mri/base/error.h"

#ifdef MRI_WITH_LODEPNG
#include <lodepng.h>
#include <openssl/evp.h>
#endif

namespace mri {

#ifdef MRI_WITH_LODEPNG

bool can_encode_png() { return true; }

std::string encode_png(const std::vector<uint8_t>& pixels, size_t width, size_t height) {
  std::vector<unsigned char> png;
  const unsigned code =
      lodepng::encode(png, pixels, width, height, pixels.size() == width * height ? LCT_GREY : LCT_RGB);
  if (code != 0) throw Error(std::string("Cannot make a PNG: ") + lodepng_error_text(code));
  return {png.begin(), png.end()};
}

std::string data_uri(const std::string& png) {
  std::vector<unsigned char> text(png.size() / 3 * 4 + 5);
  const int length =
      EVP_EncodeBlock(text.data(), reinterpret_cast<const unsigned char*>(png.data()), static_cast<int>(png.size()));
  return "data:image/png;base64," + std::string(text.begin(), text.begin() + length);
}

#else

bool can_encode_png() { return false; }

std::string encode_png(const std::vector<uint8_t>&, size_t, size_t) {
  throw Error("This build found no LodePNG or OpenSSL, so it writes no pictures. Install them and run CMake again.");
}

std::string data_uri(const std::string&) { return encode_png({}, 0, 0); }

#endif

}  // namespace mri
