#pragma once

// One cell's number as it is written, before its column has had a say.

#include <optional>
#include <string>
#include <string_view>

namespace mri {

struct Numeral {
  double value = 0;           ///< with a `doubtful` mark taken for a decimal one
  char decimal = 0;           ///< the decimal mark that the cell proves, as 1,5 and 1.250.000 both prove the comma
  char doubtful = 0;          ///< a mark that may as well part thousands, as in 1,250
  bool grouped = false;       ///< it surely has its thousands parted
  bool ends_in_zero = false;  ///< of its digits
  std::string unit = {};      ///< in lower case, and by one name where it has several
  bool known_unit = false;    ///< if not, `unit` may as well be part of a name, as in 3a or "2 moderate"
  bool spaced = false;        ///< a space stands before the unit
};

/// A DICOM age, such as 061Y or 018M, is in years.
std::optional<Numeral> parse_numeral(std::string_view cell);

}  // namespace mri
