#include "volumes/src/layouts/labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "mri/volumes/error.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

// Empty for a binary column, and for one with a few stray values, which are then errors.
std::string why_not_a_label(const Table& table, size_t column, const DataOptions& options) {
  size_t binary = 0;
  size_t strays = 0;
  size_t numbers = 0;
  std::string_view example;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = cell_at(row, column);
    if (const std::optional<float> value = parse_label(cell, options)) {
      binary += std::isnan(*value) ? 0 : 1;
      continue;
    }
    if (strays++ == 0) example = cell;
    numbers += cell.find_first_not_of("0123456789.,-") == std::string_view::npos ? 1 : 0;
  }
  if (binary + strays == 0) return "empty";
  const bool graded = numbers == strays && strays > 1 && strays * 10 > binary + strays;
  return strays > binary || graded ? fmt::format("not binary: {}", shown(example)) : "";
}

}  // namespace

std::vector<LabelColumn> choose_labels(const Table& table, const std::set<size_t>& reserved,
                                       const DatasetRequest& request, Log& log) {
  std::vector<LabelColumn> labels;
  labels.reserve(request.data.labels.size());
  for (const std::string& name : request.data.labels) {
    labels.push_back({name, request.purpose == Purpose::fit ? table.require(name, "--task") : table.find(name)});
  }
  if (!labels.empty()) return labels;

  std::vector<std::string> passed_over;
  for (size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    if (reserved.contains(column)) continue;
    const std::string reason = name.empty() ? "no name" : why_not_a_label(table, column, request.data);
    if (!reason.empty()) {
      passed_over.push_back(fmt::format("{} ({})", name.empty() ? fmt::format("column {}", column + 1) : name, reason));
    } else if (!is_utf8(name)) {
      throw Error(
          fmt::format("{}: column {} is not UTF-8. Save the table as CSV UTF-8.", table.file().string(), shown(name)));
    } else {
      labels.push_back({name_key(name), table.find(name)});
    }
  }
  if (!passed_over.empty()) log.note(fmt::format("Columns passed over as labels: {}.", fmt::join(passed_over, ", ")));
  return labels;
}

float read_label(std::string_view cell, std::string_view label, const DataOptions& options, RosterEntry& entry) {
  const std::optional<float> value = parse_label(cell, options);
  if (!value) {
    entry.report(
        Problem::Kind::table,
        fmt::format("has {} in column {}. Use 0, 1 or an empty cell, or name the value in --positive or --negative.",
                    shown(cell), shown(label)));
  }
  return value.value_or(NAN);
}

}  // namespace mri
