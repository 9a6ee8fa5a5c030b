#include "volumes/src/scans/gzip.h"

#include <zlib.h>

#include <array>
#include <memory>

namespace mri::scans {

std::string gzip(std::string_view header, std::string_view data) {
  z_stream stream{};
  constexpr int as_gzip = MAX_WBITS + 16;
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, as_gzip, 8, Z_DEFAULT_STRATEGY) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, deflateEnd);
  std::string packed;
  std::array<char, 1 << 16> buffer;
  const auto add = [&](std::string_view part, int flush) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(part.data()));  // zlib only reads it
    stream.avail_in = static_cast<uInt>(part.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = buffer.size();
      deflate(&stream, flush);
      packed.append(buffer.data(), buffer.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  };
  add(header, Z_NO_FLUSH);
  // In halves, since zlib counts in 32 bits.
  add(data.substr(0, data.size() / 2), Z_NO_FLUSH);
  add(data.substr(data.size() / 2), Z_FINISH);
  return packed;
}

}  // namespace mri::scans
