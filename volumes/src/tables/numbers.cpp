#include "volumes/internal/tables/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/tables/numerals.h"

namespace mri {
namespace {

// By row.
using Numerals = std::vector<std::optional<Numeral>>;

std::string quote_cell(const Table& table, size_t row, size_t column) {
  return fmt::format("{} has {} in column {}", table.where(table.rows()[row]),
                     shown(cell_at(table.rows()[row], column)), shown(table.columns()[column]));
}

// A word that is no known unit counts as one if most cells have it, and it does not look like the letter of a stage.
void forget_names(Numerals& numerals, size_t filled) {
  struct Use {
    size_t cells = 0;
    std::set<double> values;
    bool spaced = true;
  };
  std::map<std::string, Use> uses;
  for (const std::optional<Numeral>& numeral : numerals) {
    if (!numeral || numeral->unit.empty() || numeral->known_unit) continue;
    Use& use = uses[numeral->unit];
    ++use.cells;
    use.values.insert(numeral->value);
    use.spaced = use.spaced && numeral->spaced;
  }
  for (std::optional<Numeral>& numeral : numerals) {
    if (!numeral || !uses.contains(numeral->unit)) continue;
    const Use& use = uses[numeral->unit];
    const bool varies = use.values.size() >= 5 || (use.spaced && uses.size() == 1);
    if (2 * use.cells <= filled || !varies) numeral.reset();
  }
}

// Beside "6 months", a bare 45 may be years, and beside 55% a bare 0.6 may be 60%.
std::string one_unit(const Table& table, size_t column, const Numerals& numerals) {
  const auto named = std::ranges::find_if(numerals, [](const auto& one) { return one && !one->unit.empty(); });
  if (named == numerals.end()) return "";
  const std::string& unit = (*named)->unit;
  for (size_t row = 0; row < numerals.size(); ++row) {
    const std::optional<Numeral>& other = numerals[row];
    if (!other || other->unit == unit || other->value == 0) continue;
    if (other->unit.empty() && unit == "years" && other->value < 120) continue;
    const CsvRow& first = table.rows()[named - numerals.begin()];
    throw Error(fmt::format("{}, and row {} has {}. Write the whole column in one unit, with it or without it.",
                            quote_cell(table, row, column), first.number, shown(cell_at(first, column))));
  }
  return unit;
}

// What the cells that leave no doubt show.
struct Notation {
  std::set<char> decimals;
  bool groups = false;
  bool has_long_whole = false;  // such as 1250, which a column that parts its thousands would not have
  double largest = 0;
  double largest_whole = 0;

  void add(const Numeral& numeral) {
    if (numeral.doubtful != 0) return;
    const double size = std::abs(numeral.value);
    if (numeral.decimal != 0) decimals.insert(numeral.decimal);
    groups = groups || numeral.grouped;
    has_long_whole = has_long_whole || (size >= 1000 && !numeral.grouped);
    largest = std::max(largest, size);
    if (numeral.decimal == 0) largest_whole = std::max(largest_whole, size);
  }
};

Notation notation_of(const Table& table) {
  Notation notation;
  for (const CsvRow& row : table.rows()) {
    for (const std::string& cell : row.cells) {
      if (cell.size() > 32 || cell.find_first_of(".,") == std::string::npos) continue;
      const std::optional<Numeral> numeral = parse_numeral(cell);
      if (numeral && (numeral->unit.empty() || numeral->known_unit)) notation.add(*numeral);
    }
  }
  return notation;
}

// Whether `mark` parts thousands in the cells that leave it open. The column decides, or else its table, and the sizes
// of its other numbers must not speak against that. Nothing if there is no telling.
std::optional<bool> parts_thousands(const Table& table, const Numerals& numerals, char mark) {
  Notation own;
  double least = INFINITY;
  bool padded = false;
  for (const std::optional<Numeral>& numeral : numerals) {
    if (!numeral) continue;
    own.add(*numeral);
    if (numeral->doubtful != mark) continue;
    least = std::min(least, std::abs(numeral->value));
    padded = padded || numeral->ends_in_zero;
  }
  if (own.decimals.contains(mark)) return own.decimals.size() == 1 || !own.groups ? std::optional(false) : std::nullopt;
  // Whoever writes the decimal 1.250 would write 980.000 too.
  const bool padded_unevenly = padded && own.largest_whole > 0;
  const bool far_too_small = own.largest_whole >= 100 && 10 * least < own.largest_whole;
  const bool fits_as_thousands = !own.has_long_whole && 1000 * least <= 30 * own.largest;
  if (table.is_workbook() && mark == '.') return padded_unevenly ? std::nullopt : std::optional(false);
  if (!own.decimals.empty()) return own.groups || fits_as_thousands ? std::optional(true) : std::nullopt;

  const Notation all = notation_of(table);
  if (!all.decimals.empty() && !all.decimals.contains(mark))
    return fits_as_thousands || (all.groups && own.largest == 0) ? std::optional(true) : std::nullopt;
  const bool proven = all.decimals == std::set{mark};
  if (mark == ',') return proven && !far_too_small ? std::optional(false) : std::nullopt;
  return padded_unevenly || (far_too_small && !proven) ? std::nullopt : std::optional(false);
}

void settle_mark(const Table& table, size_t column, Numerals& numerals, char mark) {
  const auto is_open = [&](const std::optional<Numeral>& numeral) { return numeral && numeral->doubtful == mark; };
  const auto first = std::ranges::find_if(numerals, is_open);
  if (first == numerals.end()) return;
  const std::optional<bool> thousands = parts_thousands(table, numerals, mark);
  if (!thousands) {
    throw Error(
        fmt::format("{}, whose {} may part decimals or thousands. Write thousands without a mark, as in 1250, and "
                    "decimals with more or fewer than three digits, as in 1.2500.",
                    quote_cell(table, first - numerals.begin(), column), mark == ',' ? "comma" : "point"));
  }
  for (std::optional<Numeral>& numeral : numerals) {
    if (*thousands && is_open(numeral)) numeral->value = std::round(1000 * numeral->value);
  }
}

}  // namespace

bool lacks_result(const Table& table, std::string_view cell) { return table.is_workbook() && cell.starts_with('='); }

void refuse_formulas(const Table& table, std::optional<size_t> column) {
  for (size_t row = 0; row < table.rows().size(); ++row) {
    if (!lacks_result(table, cell_at(table.rows()[row], column))) continue;
    throw Error(
        fmt::format("{}, a formula that was never calculated. Open the workbook in a spreadsheet, recalculate it and "
                    "save it.",
                    quote_cell(table, row, *column)));
  }
}

NumberColumn read_numbers(const Table& table, size_t column, const std::vector<std::string>& unknown) {
  refuse_formulas(table, column);
  NumberColumn numbers{table.columns()[column], {}, std::vector<double>(table.rows().size(), NAN)};
  Numerals numerals;
  numerals.reserve(table.rows().size());
  numbers.cells.reserve(table.rows().size());
  size_t filled = 0;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = trimmed(cell_at(row, column));
    // Where a row has too many cells or too few, this one may be another column's.
    std::optional<Numeral> numeral = table.shape_fault(row).empty() ? parse_numeral(cell) : std::nullopt;
    const bool known = (numeral || !is_unknown(cell)) && !is_listed(cell, unknown);
    filled += known ? 1 : 0;
    numbers.cells.emplace_back(known ? cell : "");
    numerals.push_back(known ? std::move(numeral) : std::nullopt);
  }
  forget_names(numerals, filled);
  if (2 * static_cast<size_t>(std::ranges::count_if(numerals, &std::optional<Numeral>::has_value)) <= filled)
    return numbers;
  numbers.unit = one_unit(table, column, numerals);
  for (const char mark : {'.', ','}) settle_mark(table, column, numerals, mark);
  for (size_t row = 0; row < numerals.size(); ++row) {
    if (!numerals[row]) continue;
    std::string& cell = numbers.cells[row];
    const bool is_plain =
        numerals[row]->doubtful == 0 && !numerals[row]->grouped && numerals[row]->unit.empty() && cell.front() != '+';
    if (!is_plain) cell = fmt::to_string(numerals[row]->value);
    if (is_listed(cell, unknown)) {
      cell.clear();
    } else {
      numbers.values[row] = numerals[row]->value;
    }
  }
  return numbers;
}

}  // namespace mri
