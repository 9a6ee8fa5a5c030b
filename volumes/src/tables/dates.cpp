#include "volumes/src/tables/dates.h"

#include <fmt/format.h>

#include <chrono>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

std::optional<int> parse_date(std::string_view cell, bool month_first) {
  std::string text(trimmed(cell));
  text.resize(std::min(text.size(), text.find_first_of(" T")));
  if (is_digits(text) && text.size() == 8) text.insert(6, "-").insert(4, "-");
  std::istringstream stream(text);
  int first = 0, second = 0, third = 0;
  char mark = 0, other_mark = 0;
  if (!(stream >> first >> mark >> second >> other_mark >> third) || !stream.eof() || mark != other_mark)
    return std::nullopt;
  if (third > 31) std::swap(first, third);
  if (month_first && mark != '.' && text.find(mark) <= 2) std::swap(second, third);
  if (first < 1850 || first > 2200 || second < 1 || second > 12 || third < 1 || third > 31) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(first) / second / third;
  return date.ok() ? std::optional<int>(std::chrono::sys_days(date).time_since_epoch().count()) : std::nullopt;
}

std::vector<std::optional<int>> read_dates(const Table& table, size_t column) {
  std::array<std::vector<std::optional<int>>, 2> readings;
  std::array<const CsvRow*, 2> faults{};
  for (const size_t way : {0, 1}) {
    for (const CsvRow& row : table.rows()) {
      if (!readings.at(way).emplace_back(parse_date(cell_at(row, column), way == 1)) &&
          !is_unknown(cell_at(row, column)))
        faults.at(way) = &row;
    }
  }
  if (faults[0] != nullptr && faults[1] != nullptr) {
    throw Error(fmt::format("{}: {} in column {} is no date like the others. Write them as 2020-03-11.",
                            table.where(*faults[0]), shown(cell_at(*faults[0], column)),
                            shown(table.columns()[column])));
  }
  if (faults[0] == faults[1] && readings[0] != readings[1]) {
    throw Error(
        fmt::format("{}: the dates in column {} could begin with the day or with the month. Write them as 2020-03-11.",
                    table.file().filename().string(), shown(table.columns()[column])));
  }
  return readings.at(faults[0] == nullptr ? 0 : 1);
}

}  // namespace mri
