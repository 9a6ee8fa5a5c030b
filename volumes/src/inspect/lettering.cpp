#include "volumes/src/inspect/lettering.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <string_view>

namespace mri {

// A font library would need a font file at run time, which a cluster's node may lack.
bool is_inked(char letter, size_t column, size_t row) {
  constexpr std::string_view letters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_./ ?";
  // Five bits a row, from the top left.
  static constexpr std::array<uint64_t, letters.size()> glyphs = {
      0x3a33ae62e, 0x7c84214c4, 0x7c226422e, 0x3e107420f, 0x4210fc631, 0x3e1083c3f, 0x3a317842e,
      0x10844221f, 0x3a317462e, 0x3a10f462e, 0x463f8c544, 0x3e317c62f, 0x78210843e, 0x3e318c62f,
      0x7c217843f, 0x04217843f, 0x7a31c843e, 0x4631fc631, 0x38842108e, 0x3a3084210, 0x452519531,
      0x7c2108421, 0x46318d771, 0x4739ace71, 0x3a318c62e, 0x04217c62f, 0x59358c62e, 0x46297c62f,
      0x3e107043e, 0x10842109f, 0x3a318c631, 0x114a8c631, 0x47758c631, 0x462a22a31, 0x108422a31,
      0x7c222221f, 0x000070000, 0x7c0000000, 0x100000000, 0x044222110, 0x000000000, 0x10046422e};
  const size_t place = letters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
  return column < 5 && row < 7 && ((glyphs.at(std::min(place, letters.size() - 1)) >> (5 * row + column)) & 1U) != 0;
}

}  // namespace mri
