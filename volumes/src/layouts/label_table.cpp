#include "volumes/src/layouts/label_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/base/error.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/tables/dates.h"

namespace mri {
namespace {

std::map<std::string, std::string> parse_join(const DataOptions& options, const std::vector<std::string>& keys) {
  if (!exists(options.label_table))
    throw Error(fmt::format("--labels names {}, which does not exist.", options.label_table.string()));
  std::map<std::string, std::string> columns;
  for (const std::string& word : options.join) {
    const size_t equals = word.find('=');
    const std::string key = name_key(word.substr(0, equals));
    if (!find_name(keys, key) ||
        !columns.emplace(key, trimmed(equals == std::string::npos ? word : word.substr(equals + 1))).second)
      throw Error(fmt::format("--join takes KEY=COLUMN, once for each of the keys {}, and not {}.",
                              fmt::join(keys, ", "), shown(word)));
  }
  if (columns.empty()) columns["id"] = options.id_column;
  if (columns.size() == 1 && columns.contains("date"))
    throw Error("--join needs a patient beside the date, as in --join patient=MRN,date=visit.");
  return columns;
}

void warn_of_unmatched(const std::string& what, const std::vector<std::string>& names, Log& log) {
  constexpr size_t most_shown = 50;
  if (names.empty()) return;
  log.warn(fmt::format("{} ({}): {}{}.", what, names.size(), fmt::join(names | std::views::take(most_shown), ", "),
                       names.size() > most_shown ? ", and more" : ""));
}

}  // namespace

LabelTable::LabelTable(const DataOptions& options, const std::vector<std::string>& keys, Log& log)
    : column_of_(parse_join(options, keys)),
      table_(options.label_table, column_of_.rbegin()->second, {options.encoding, options.sheet}) {
  for (const auto& [key, column] : column_of_) std::ignore = table_.require(column, "--join");
  for (const std::string& warning : table_.warnings()) log.warn(warning);
  for (const CsvRow& row : table_.rows()) {
    if (const std::string fault = table_.shape_fault(row); !fault.empty())
      throw Error(fmt::format("{} {}", table_.where(row), fault));
  }
}

std::vector<size_t> LabelTable::other_columns() const {
  std::set<size_t> keys;
  for (const auto& [key, column] : column_of_) keys.insert(*table_.find(column));
  std::vector<size_t> others;
  for (size_t column = 0; column < table_.columns().size(); ++column) {
    if (!keys.contains(column) && !table_.columns()[column].empty()) others.push_back(column);
  }
  return others;
}

std::vector<LabelTable::Rows> LabelTable::rows_by_keys(const std::vector<JoinKeys>& exams) const {
  using Cells = std::vector<std::string>;
  // Empty if any is unknown.
  const auto cells_of = [&](const auto& cell_for) {
    Cells cells;
    for (const auto& [key, column] : column_of_) {
      if (key != "date") cells.emplace_back(trimmed(cell_for(key, column)));
    }
    return std::ranges::any_of(cells, is_unknown) ? Cells() : cells;
  };
  const auto loosely = [](Cells cells) {
    for (std::string& cell : cells) cell = patient_key(cell);
    return cells;
  };
  std::vector<Cells> ours;
  std::map<Cells, std::set<Cells>> spellings;
  for (const JoinKeys& exam : exams) {
    ours.push_back(cells_of(
        [&](const std::string& key, const std::string& /*column*/) { return std::string_view(exam.at(key)); }));
    spellings[loosely(ours.back())].insert(ours.back());
  }
  std::map<Cells, Rows> rows;
  for (const CsvRow& row : table_.rows()) {
    const Cells cells = cells_of(
        [&](const std::string& /*key*/, const std::string& column) { return cell_at(row, table_.find(column)); });
    const std::set<Cells>& alike = spellings[loosely(cells)];
    if (cells.empty() || alike.empty()) continue;
    if (alike.size() > 1 && !alike.contains(cells)) {
      throw Error(
          fmt::format("{} fits exams whose keys differ only in leading zeros, case or marks. Write it as they do, in a "
                      "column of text.",
                      table_.where(row)));
    }
    rows[alike.size() > 1 ? cells : *alike.begin()].push_back(&row);
  }
  std::vector<Rows> found;
  found.reserve(ours.size());
  for (const Cells& cells : ours) found.push_back(rows[cells]);
  return found;
}

std::vector<const CsvRow*> LabelTable::match(const std::vector<JoinKeys>& exams, int within_days, Log& log) const {
  const bool by_date = column_of_.contains("date");
  const auto dates =
      by_date ? read_dates(table_, *table_.find(column_of_.at("date"))) : std::vector<std::optional<int>>();
  const std::string name = table_.file().filename().string();
  Rows matched;
  std::vector<std::string> lone_exams, lone_rows;
  for (Rows rows : rows_by_keys(exams)) {
    const JoinKeys& exam = exams[matched.size()];
    if (by_date && !rows.empty()) {
      const std::optional<int> seen = parse_date(exam.at("date"));
      const auto gap = [&](const CsvRow* row) {
        const std::optional<int> own = dates[row - table_.rows().data()];
        return own && seen ? std::abs(*own - *seen) : INT_MAX;
      };
      const int limit = std::min(within_days, gap(std::ranges::min(rows, {}, gap)));
      std::erase_if(rows, [&](const CsvRow* row) { return gap(row) > limit; });
    }
    const auto differs = [&](const CsvRow* row) { return row->cells != rows.front()->cells; };
    if (const auto other = std::ranges::find_if(rows, differs); other != rows.end()) {
      throw Error(
          fmt::format("The join is ambiguous: exam {} fits {} and row {}. Delete one, or give --join a further key, "
                      "such as a date.",
                      shown(exam.at("id")), table_.where(*rows.front()), (*other)->number));
    }
    matched.push_back(rows.empty() ? nullptr : rows.front());
    if (rows.empty()) lone_exams.push_back(shown(exam.at("id")));
  }
  if (lone_exams.size() == exams.size()) throw Error(fmt::format("No row of {} matches any exam. Check --join.", name));
  const std::set<const CsvRow*> used(matched.begin(), matched.end());
  for (const CsvRow& row : table_.rows()) {
    if (!used.contains(&row)) lone_rows.push_back(fmt::format("row {}", row.number));
  }
  log.note(fmt::format("Joined {} of {} exams to {}{}.", exams.size() - lone_exams.size(), exams.size(), name,
                       by_date ? fmt::format(", by the nearest date within {} days", within_days) : ""));
  warn_of_unmatched("Exams that match no row of " + name, lone_exams, log);
  warn_of_unmatched(fmt::format("Rows of {} that match no exam", name), lone_rows, log);
  return matched;
}

void add_label_columns(Table& table, const DataOptions& options, Log& log) {
  if (options.label_table.empty()) {
    if (!options.join.empty()) throw Error("--join needs --labels, the table to join.");
    return;
  }
  const LabelTable labels(options, {"id", "patient"}, log);
  const size_t id = table.require(options.id_column, "--id-column");
  std::vector<JoinKeys> exams;
  for (const CsvRow& row : table.rows())
    exams.push_back({{"id", std::string(cell_at(row, id))},
                     {"patient", std::string(cell_at(row, table.find(options.patient_column).value_or(id)))}});
  const std::vector<const CsvRow*> rows = labels.match(exams, 0, log);
  for (const size_t column : labels.other_columns()) {
    const std::string& name = labels.table().columns()[column];
    const std::optional<size_t> own = table.find(name);
    std::vector<std::string> cells;
    for (const CsvRow* row : rows) {
      const CsvRow& exam = table.rows()[cells.size()];
      cells.emplace_back(row == nullptr ? "" : cell_at(*row, column));
      if (own && row != nullptr && trimmed(cells.back()) != trimmed(cell_at(exam, own))) {
        throw Error(fmt::format("{} and {} of --labels differ in column {}. Rename one of the two columns.",
                                table.where(exam), labels.table().where(*row), shown(name)));
      }
    }
    if (!own) table.add_column(name, cells);
  }
}

}  // namespace mri
