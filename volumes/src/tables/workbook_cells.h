#pragma once

#include <optional>
#include <string>
#include <string_view>

// A workbook's cells as the text that a table would hold.

namespace mri {

/// As much of a number format as changes what a cell means.
struct NumberFormat {
  size_t digits = 0;  ///< zeros in front fill it up to so many, as for an id 0007
  bool date = false;
};

/// `code` is empty for the formats that are built in.
NumberFormat number_format(int id, std::string_view code);

/// `from_1904` is the calendar of workbooks from old Macs.
std::string number_as_text(std::string_view stored, NumberFormat format, bool from_1904);

/// With escapes such as _x000D_ undone.
std::string unescaped_text(std::string_view text);

struct CellPlace {
  int row;        ///< from 1
  size_t column;  ///< from 0
};

/// From text such as AB12.
std::optional<CellPlace> parse_cell_place(std::string_view text);

}  // namespace mri
