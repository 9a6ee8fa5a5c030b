#include "volumes/src/layouts/numeric_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/layouts/targets.h"
#include "volumes/src/layouts/number_cells.h"
#include "volumes/src/tables/numerals.h"

namespace mri {
namespace {

constexpr size_t most_likely_codes = 10;

struct NumberCounts {
  std::map<double, int> exams_by_number;
  int numbers = 0;
  int words = 0;
  std::string_view a_word;
};

NumberCounts count_numbers(const Table& table, size_t column, const DataOptions& options) {
  NumberCounts counts;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = known_cell_at(row, column, options);
    if (const std::optional<double> number = parse_number(cell)) {
      ++counts.exams_by_number[*number + 0.0];  // -0 is 0
      ++counts.numbers;
    } else if (!is_unknown(cell) && counts.words++ == 0) {
      counts.a_word = cell;
    }
  }
  return counts;
}

// Cells such as 061Y or 55% are no words, though a few, such as 1.5T and 3T, serve well as classes.
void refuse_amounts_as_classes(const Table& table, size_t column, const DataOptions& options) {
  std::set<double> values;
  for (const CsvRow& row : table.rows()) {
    const std::optional<Numeral> numeral = parse_numeral(known_cell_at(row, column, options));
    if (numeral && (numeral->known_unit || numeral->unit.empty())) values.insert(numeral->value);
  }
  if (values.size() <= most_likely_codes) return;
  throw Error(fmt::format("{0}: column {1} holds {2} different amounts, and --task takes classes. Use --regress {1}.",
                          table.file().string(), shown(table.columns()[column]), values.size()));
}

}  // namespace

std::vector<std::string> find_grades(const Table& table, size_t column, const DataOptions& options) {
  const NumberCounts counts = count_numbers(table, column, options);
  const std::string start = fmt::format("{}: column {}", table.file().string(), shown(table.columns()[column]));
  if (counts.words > counts.numbers) {
    throw Error(
        fmt::format("{} holds words, such as {}. Give --ordinal their order, as in --classes mild,moderate,severe.",
                    start, shown(counts.a_word)));
  }
  const size_t grades = counts.exams_by_number.size();
  if (grades < 2 || grades > most_classes) {
    throw Error(fmt::format("{} has {} different values, and --ordinal takes from 2 to {}.{}", start, grades,
                            most_classes, grades < 2 ? "" : " --regress learns them as a number."));
  }
  std::vector<std::string> classes;
  for (const double number : std::views::keys(counts.exams_by_number)) classes.push_back(fmt::to_string(number));
  return classes;
}

void question_numbers(const Table& table, size_t column, const DataOptions& options, Log& log) {
  const NumberCounts counts = count_numbers(table, column, options);
  if (counts.words > counts.numbers && options.positive.empty() && options.negative.empty())
    refuse_amounts_as_classes(table, column, options);
  const std::map<double, int>& exams = counts.exams_by_number;
  if (counts.numbers <= counts.words || !options.positive.empty() || !options.negative.empty()) return;
  const std::string name = shown(table.columns()[column]);
  const std::string offer = fmt::format(
      "Use --regress {0} for an amount, --ordinal {0} for grades, or --classes to name classes without an order.",
      name);
  int soft = 0, beyond = 0;
  for (const auto& [number, count] : exams) {
    soft += number > 0 && number < 1 ? count : 0;
    beyond += number < 0 || number > 1 ? count : 0;
  }
  // A few strays in a binary column are errors of their rows.
  if (beyond <= 1 || 10 * beyond <= counts.numbers) {
    if (soft == 0) return;
    log.warn(
        fmt::format("Column {} has {} values between 0 and 1. They are taken as soft labels: the chance of a yes, "
                    "which the AUC counts as one above 0.5. {}",
                    name, soft, offer));
    return;
  }
  const std::string held = fmt::format("holds {} different numbers, from {} to {}", exams.size(), exams.begin()->first,
                                       exams.rbegin()->first);
  const bool some_are_lone = std::ranges::count(std::views::values(exams), 1) > 0;
  if (soft > 0 || exams.size() > most_classes || (exams.size() > most_likely_codes && some_are_lone)) {
    throw Error(fmt::format("{}: column {} {}, and --task takes a yes or no, or up to {} classes. {}",
                            table.file().string(), name, held, most_classes, offer));
  }
  log.warn(fmt::format("Column {} {}, which --task takes for classes without an order. {}", name, held, offer));
}

}  // namespace mri
