#include "base/internal/encoding.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "mri/base/error.h"

namespace mri {

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  std::string text(4 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw Error(fmt::format(
        "cannot be read as {:?}, which is no encoding that this system knows. Give --encoding a name such as "
        "windows-1252, shift_jis or utf-16le.",
        encoding));
  }
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it
  char* into = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &into, &room);
  iconv(converter, nullptr, nullptr, &into, &room);  // Some decoders hold a letter back, in case an accent follows.
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread == 0) return text;
  throw Error(fmt::format("is not {} text in line {}. Name its encoding with --encoding, or save it again.", encoding,
                          std::ranges::count(text, '\n') + 1));
}

}  // namespace mri
