#pragma once

// The tables of a page. All text in them is plain: the templates escape it.

#include <nlohmann/json.hpp>

#include "mri/train/score.h"

namespace mri {

using Json = nlohmann::json;
using Cells = std::vector<std::string>;

struct TableCell {
  TableCell(std::string in_file, std::string on_page) : text(std::move(in_file)), shown(std::move(on_page)) {}
  TableCell(const std::string& both) : TableCell(both, both) {}  // NOLINT(google-explicit-constructor)
  TableCell(const char* both) : TableCell(both, both) {}         // NOLINT(google-explicit-constructor)
  std::string text;                                              ///< in the CSV file
  std::string shown;                                             ///< on the page
};
using TableRow = std::vector<TableCell>;

TableRow operator+(TableRow first, const TableRow& second);

/// To two digits of the interval's width, such as "0.86 (0.61 to 0.96)".
std::string rounded(const Estimate& estimate);
/// As format_estimate() in the file, and rounded on the page.
TableCell figure_cell(const Estimate& estimate);
/// Likewise as format_amounts().
TableCell amount_cell(const Estimate& estimate);
TableCell p_cell(std::optional<double> p);

/// Follows the kappa of grades.
inline constexpr const char* quadratic_suffix = ", quadratic";

/// `file` is its name in tables/, without .csv. `note` stands below it.
Json table_of(const std::string& file, const std::string& title, const Cells& head, const std::vector<TableRow>& rows,
              const std::string& note = {});

std::string as_csv(const Json& table);

}  // namespace mri
