#include "train/src/pages/tables.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "mri/train/format.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

// Such as "-0.123 (-0.3 to 0.05)". No spreadsheet can take that for a call, and a guard would make text of a number.
bool is_figure(std::string_view cell) {
  const auto take = [&](std::string_view text) {
    const bool found = cell.starts_with(text);
    if (found) cell.remove_prefix(text.size());
    return found;
  };
  const auto take_number = [&] {
    double number = 0;
    const char* end = std::from_chars(cell.data(), cell.data() + cell.size(), number).ptr;
    return end != cell.data() && std::isfinite(number) && take(cell.substr(0, end - cell.data()));
  };
  if (!take_number() || (take(" (") && !(take_number() && take(" to ") && take_number() && take(")")))) return false;
  return cell.empty() || cell == quadratic_suffix;
}

std::string table_cell(const std::string& text) {
  if (!is_figure(text)) return csv_cell(text);
  return text.find(',') == std::string::npos ? text : '"' + text + '"';
}

std::string csv_line(const Cells& cells) {
  std::string line;
  for (const std::string& cell : cells) line += table_cell(cell) + (&cell == &cells.back() ? '\n' : ',');
  return line;
}

}  // namespace

TableRow operator+(TableRow first, const TableRow& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string rounded(const Estimate& estimate) {
  if (!estimate.value) return "undefined";
  const double width = estimate.low ? *estimate.high - *estimate.low : 0;
  if (!(width > 1e-9 * std::abs(*estimate.value))) {
    const bool is_count = *estimate.value == std::floor(*estimate.value);
    return is_count || std::abs(*estimate.value) >= 100 ? fmt::format("{:.0f}", *estimate.value)
                                                        : fmt::format("{:.3g}", *estimate.value);
  }
  // A share keeps two decimals however little is known.
  const int least = std::max(std::abs(*estimate.low), std::abs(*estimate.high)) <= 1 ? 2 : 0;
  const int decimals = std::max(least, 1 - static_cast<int>(std::floor(std::log10(width))));
  const auto text_of = [&](double value) {
    return fmt::format("{:.{}f}", std::abs(value) * std::pow(10, decimals) < 0.5 ? 0.0 : value, decimals);
  };
  return fmt::format("{} ({} to {})", text_of(*estimate.value), text_of(*estimate.low), text_of(*estimate.high));
}

TableCell figure_cell(const Estimate& estimate) { return {format_estimate(estimate), rounded(estimate)}; }

TableCell amount_cell(const Estimate& estimate) { return {format_amounts(estimate), rounded(estimate)}; }

TableCell p_cell(std::optional<double> p) {
  return p ? TableCell(fmt::format("{:.3g}", *p), fmt::format("{:.2g}", *p)) : "undefined";
}

Json table_of(const std::string& file, const std::string& title, const Cells& head, const std::vector<TableRow>& rows,
              const std::string& note) {
  std::vector<Cells> in_file(rows.size()), on_page(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const auto& [text, shown] : rows[row]) {
      in_file[row].push_back(text);
      on_page[row].push_back(shown);
    }
  }
  return {{"file", file}, {"title", title}, {"head", head}, {"rows", in_file}, {"shown", on_page}, {"note", note}};
}

std::string as_csv(const Json& table) {
  std::string text = csv_line(table.at("head"));
  for (const Json& row : table.at("rows")) text += csv_line(row);
  return text;
}

}  // namespace mri
