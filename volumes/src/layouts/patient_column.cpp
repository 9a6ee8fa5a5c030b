#include "volumes/src/layouts/patient_column.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using RowsByValue = std::map<std::string, std::vector<size_t>>;

// "PatientAge" and "patient age" both have the word "age".
bool has_word(std::string_view column, std::initializer_list<std::string_view> words) {
  std::string spaced = "_";
  for (size_t i = 0; i < column.size(); ++i) {
    const auto letter = static_cast<unsigned char>(column[i]);
    if (i > 0 && std::isupper(letter) != 0 && std::islower(static_cast<unsigned char>(column[i - 1])) != 0)
      spaced += '_';
    spaced += std::isalpha(letter) != 0 || letter >= 0x80 ? static_cast<char>(std::tolower(letter)) : '_';
  }
  spaced += '_';
  return std::ranges::any_of(words, [&](auto word) { return spaced.find(fmt::format("_{}_", word)) != spaced.npos; });
}

bool is_used(const std::string& column, const DataOptions& options, const Roster& roster) {
  std::vector<std::string> used = {options.id_column, options.patient_column, options.split_column, "fold"};
  used.insert(used.end(), options.by.begin(), options.by.end());
  for (const Target& target : roster.targets) used.push_back(target.name);
  used.insert(used.end(), options.covariates.begin(), options.covariates.end());
  for (const auto& [kind, columns] : options.outcomes) used.insert(used.end(), columns.begin(), columns.end());
  const auto begins_with = [key = name_key(column) + '_'](const std::string& family) {
    return key.starts_with(name_key(family) + '_');
  };
  return find_name(used, column) || begins_with(options.path_column) || begins_with("select") || begins_with("mask");
}

bool is_date_or_measure(std::string_view cell) {
  if (const std::optional<double> number = parse_number(cell)) {
    const bool date =
        *number > 19e6 && *number < 21e6 && std::fmod(*number, 1e4) < 1232 && std::fmod(*number, 100) < 32;
    return date || *number != std::floor(*number);
  }
  const auto marks = std::ranges::count_if(cell, [](char c) { return c == '-' || c == '/' || c == '.' || c == ':'; });
  return marks >= 2 && cell.size() >= 6 && cell.size() <= 19 && cell.find_first_not_of("0123456789-/.: T") == cell.npos;
}

// Ages and counts repeat too, but only because they have few values to take.
bool look_like_ids(const Table& table, size_t column, const RowsByValue& rows) {
  std::vector<double> numbers;
  size_t others = 0;
  bool padded = false;
  for (const auto& [value, own] : rows) {
    const std::string_view cell = trimmed(cell_at(table.rows()[own.front()], column));
    others += is_date_or_measure(cell) || std::ranges::count(cell, ' ') > 2 ? 1 : 0;
    if (const std::optional<double> number = parse_number(cell)) numbers.push_back(*number);
    padded = padded || (is_digits(cell) && cell.size() > 2 && cell.starts_with('0'));
  }
  if (2 * others > rows.size()) return false;
  if (padded) return true;
  if (numbers.size() < rows.size()) {
    // Plain words are more often findings than names.
    return std::ranges::all_of(std::views::keys(rows), [](const std::string& value) {
      return value.find_first_of("0123456789^,") != std::string::npos;
    });
  }
  const auto [least, greatest] = std::ranges::minmax(numbers);
  const bool running = greatest - least < static_cast<double>(numbers.size());
  return least >= 10'000 || (least > 2100 && greatest - least > 1000) ||
         (running && numbers.size() > 10 && (least <= 1 || least >= 100) && (least < 1900 || least > 2100));
}

bool repeats_like_patients(const Table& table, size_t column, const RowsByValue& rows, size_t filled) {
  const std::string& name = table.columns()[column];
  if (has_word(name, {"age",    "sex",      "gender", "date",    "time",     "year",        "weight",
                      "height", "position", "site",   "scanner", "protocol", "description", "type",
                      "group",  "grade",    "score",  "count",   "slices",   "diagnosis"}))
    return false;
  const bool named = has_word(name, {"mrn", "patient", "patientid", "pat", "patid", "pid", "ptid", "subject",
                                     "subjectid", "subj", "participant", "person", "individual", "nhs", "record"});
  if (named && rows.size() > 2) return true;
  // Many values with a few rows each, unlike a site or a grade.
  size_t largest = 0;
  for (const auto& [value, own] : rows) largest = std::max(largest, own.size());
  return rows.size() >= 5 && 6 * rows.size() >= filled && 3 * largest <= filled && 2 * filled >= table.rows().size() &&
         look_like_ids(table, column, rows);
}

}  // namespace

void doubt_unused_columns(const Table& table, const DataOptions& options, Roster& roster) {
  if (table.rows().size() != roster.entries.size()) return;
  for (size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    if (name.empty() || is_used(name, options, roster)) continue;
    RowsByValue rows;
    size_t filled = 0;
    for (size_t row = 0; row < table.rows().size(); ++row) {
      const std::string_view cell = cell_at(table.rows()[row], column);
      if (is_unknown(cell)) continue;
      rows[patient_key(cell)].push_back(row);
      ++filled;
    }
    const auto joins_patients = [&](const std::vector<size_t>& own) {
      const auto patient_of = [&](size_t row) { return patient_key(roster.entries[row].exam.patient); };
      return std::ranges::any_of(own | std::views::drop(1),
                                 [&](size_t row) { return patient_of(row) != patient_of(own[0]); });
    };
    if (rows.size() == filled || !repeats_like_patients(table, column, rows, filled) ||
        std::ranges::none_of(std::views::values(rows), joins_patients))
      continue;
    roster.doubts.push_back(
        {Problem::Kind::leak,
         fmt::format("Column {0} is not used, but its values repeat like a patient's: {1} in {2} rows. If it names "
                     "patients, pass --patient-column {0}, or one patient's exams may land on both sides of a split.",
                     shown(name), rows.size(), filled)});
  }
}

}  // namespace mri
