#pragma once

#include <cstddef>

namespace mri {

/// In pixels. The last column and row are blank.
inline constexpr size_t letter_width = 6, letter_height = 8;

/// Letters are drawn as capitals, and what has no glyph as a question mark.
bool is_inked(char letter, size_t column, size_t row);

}  // namespace mri
