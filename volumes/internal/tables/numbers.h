#pragma once

// Every command reads a column of numbers here. One cell cannot say what 1,250 or 61 kg is, and its column often can.

#include "volumes/internal/tables/table.h"

namespace mri {

struct NumberColumn {
  std::string name = {};
  /// By row. A number is as parse_number() takes it, an unknown cell is empty, and any other text stays.
  std::vector<std::string> cells = {};
  std::vector<double> values = {};  ///< by row; NaN where there is no number
  std::string unit = {};            ///< the one that its cells name, if they do
};

/// Cells that `unknown` lists count as empty. A column that is mostly words stays as it is. Throws if a mark may part
/// decimals as well as thousands, if units differ, or if a workbook's formula has no result.
NumberColumn read_numbers(const Table& table, size_t column, const std::vector<std::string>& unknown = {});

/// Whether it is a workbook's formula that was never calculated.
bool lacks_result(const Table& table, std::string_view cell);
/// Throws if the column has one.
void refuse_formulas(const Table& table, std::optional<size_t> column);

}  // namespace mri
