// Events are protocol buffers. Their four fields are written here, since a second protobuf beside libtorch's own would
// clash.

#include "train/src/run/events.h"

#include <bit>
#include <cstdint>

#ifdef MRI_WITH_TENSORBOARD
#include <crc32c/crc32c.h>
#endif

namespace mri {
namespace {

enum Wire { varying = 0, eight_bytes = 1, with_length = 2, four_bytes = 5 };

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

std::string field(int number, Wire wire, const std::string& bytes) {
  return varint(number << 3 | wire) + (wire == with_length ? varint(bytes.size()) : "") + bytes;
}

std::string record([[maybe_unused]] const std::string& event) {
#ifdef MRI_WITH_TENSORBOARD
  const auto checked = [](const std::string& bytes) {
    return bytes + bytes_of(std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8U);
  };
  return checked(bytes_of(uint64_t{event.size()})) + checked(event);
#else
  return "";
#endif
}

}  // namespace

std::string first_event() { return record(field(3, with_length, "brain.Event:2")); }

std::string scalar_event(double time, int step, const std::vector<std::pair<std::string, float>>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars)
    summary += field(1, with_length, field(1, with_length, tag) + field(2, four_bytes, bytes_of(value)));
  return record(field(1, eight_bytes, bytes_of(time)) + field(2, varying, varint(step)) +
                field(5, with_length, summary));
}

}  // namespace mri
