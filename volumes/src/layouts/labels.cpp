#include "volumes/src/layouts/labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/numbers.h"
#include "volumes/src/layouts/column_codes.h"
#include "volumes/src/layouts/numeric_labels.h"

namespace mri {
namespace {

std::optional<float> parse_soft_label(std::string_view cell) {
  const std::optional<double> number = parse_number(cell);
  return number > 0.0 && number < 1.0 ? std::optional(static_cast<float>(*number)) : std::nullopt;
}

// A stored run may name a label that has lost its sign.
std::optional<size_t> find_label(const Table& table, const std::string& name) {
  if (const std::optional<size_t> column = table.find(name)) return column;
  const std::vector<std::string>& columns = table.columns();
  if (std::ranges::count(columns, name, signless_key) != 1) return std::nullopt;
  return std::ranges::find(columns, name, signless_key) - columns.begin();
}

// A column's own classes, in an order that does not depend on the rows'. Empty for a binary or soft column.
std::vector<std::string> find_classes(const Table& table, size_t column, const DataOptions& options, Log& log) {
  if (!options.positive.empty() || !options.negative.empty() || why_not_a_label(table, column, options).empty())
    return {};
  std::map<std::u32string, std::pair<std::string, int>> spellings;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = cell_at(row, column);
    if (is_unknown(cell) || is_listed(cell, options.unknown)) continue;
    if (parse_soft_label(cell)) return {};
    auto& [name, count] = spellings[class_key(cell)];
    name = std::max(name, class_name(cell));
    ++count;
  }
  std::map<std::pair<std::optional<double>, std::string>, int> counts;
  for (const auto& [key, own] : spellings) counts[{parse_number(own.first), own.first}] = own.second;
  std::vector<std::string> classes;
  std::vector<std::string> told;
  for (const auto& [value, count] : counts) {
    // A value that one exam has is more likely a slip than a class, and its row is then refused.
    if (count < 2 || !is_utf8(value.second)) continue;
    classes.push_back(value.second);
    told.push_back(fmt::format("{} ({})", value.second, count));
  }
  if (classes.size() < 2) return {};
  if (classes.size() > most_classes) {
    throw Error(fmt::format("{}: column {} has {} different values, and a label may have {} classes.",
                            table.file().string(), shown(table.columns()[column]), counts.size(), most_classes));
  }
  log.note(
      fmt::format("Column {} is not binary, so its values are classes: {}. --classes names them instead, and --unknown "
                  "leaves one out.",
                  shown(table.columns()[column]), fmt::join(told, ", ")));
  return classes;
}

// A column such as "contrast" or "female" is binary too, and would be learned and averaged into the headline figure.
void announce_labels(const std::vector<LabelColumn>& labels, Log& log) {
  std::vector<std::string> names;
  names.reserve(labels.size());
  for (const LabelColumn& label : labels) names.push_back(label.target.name);
  if (names.size() == 1) log.note(fmt::format("Without --task, the label is the one binary column: {}.", names[0]));
  if (names.size() < 2) return;
  log.warn(
      fmt::format("Without --task, every binary column is a label to learn: {}. Name those that you mean, as in "
                  "--task {}.",
                  fmt::join(names, ", "), names[0]));
}

}  // namespace

// Among grades, a 1 is no "yes": --positive 2,3 is meant to leave it out.
void check_grade_one(const Table& table, size_t column, const DataOptions& options) {
  const auto lists = [](const std::vector<std::string>& words, double number) {
    return std::ranges::count(words, number, parse_number) > 0;
  };
  if (options.positive.empty() || lists(options.positive, 1) || lists(options.negative, 1) || lists(options.unknown, 1))
    return;
  bool has_one = false;
  bool has_grade = false;
  for (const CsvRow& row : table.rows()) {
    const std::optional<double> number = parse_number(cell_at(row, column));
    has_one = has_one || number == 1.0;
    has_grade = has_grade || (number && lists(options.positive, *number));
  }
  if (has_one && has_grade) {
    throw Error(
        fmt::format("{}: column {} holds 1 beside the values of --positive. Name 1 in --positive or --negative.",
                    table.file().string(), shown(table.columns()[column])));
  }
}

std::string why_not_a_label(const Table& table, size_t column, const DataOptions& options) {
  size_t binary = 0;
  size_t strays = 0;
  size_t numbers = 0;
  bool test_results = false;
  std::string_view example;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = cell_at(row, column);
    if (const std::optional<float> value = parse_label(cell, options)) {
      binary += std::isnan(*value) ? 0 : 1;
      test_results = test_results || ((name_key(cell).starts_with("pos") || name_key(cell).starts_with("neg")) &&
                                      options.positive.empty() && options.negative.empty());
      continue;
    }
    if (strays++ == 0) example = cell;
    numbers += cell.find_first_not_of("0123456789.,-") == std::string_view::npos ? 1 : 0;
  }
  if (binary + strays == 0) return "empty";
  // Beside "positive" and "negative", a third word such as "equivocal" is usual.
  const bool graded = strays > 1 && (test_results || (numbers == strays && strays * 10 > binary + strays));
  if (strays > binary && lacks_result(table, example)) return "formulas that were never calculated";
  return strays > binary || graded ? fmt::format("not binary: {}", shown(example)) : "";
}

std::string class_name(std::string_view cell) {
  const std::optional<double> number = parse_number(cell);
  return number ? fmt::to_string(*number + 0.0) : name_key(cell);  // -0 is 0
}

std::u32string class_key(std::string_view cell) { return caseless(class_name(cell)); }

std::optional<size_t> find_class(const std::vector<std::string>& classes, std::string_view cell) {
  // A stored run may have two classes that differ in the case of a letter beyond Z, or one that has lost its sign.
  auto found = std::ranges::find(classes, class_name(cell), class_name);
  if (found == classes.end()) found = std::ranges::find(classes, class_key(cell), class_key);
  if (found == classes.end() && !parse_number(cell)) found = std::ranges::find(classes, signless_key(cell));
  return found == classes.end() ? std::nullopt : std::optional<size_t>(found - classes.begin());
}

std::vector<LabelColumn> choose_labels(const Table& table, const std::set<size_t>& reserved,
                                       const DatasetRequest& request, Log& log) {
  std::vector<LabelColumn> labels;
  const bool fit = request.purpose == Purpose::fit;
  for (Target& target : declared_targets(request.data)) {
    std::optional<size_t> column = find_label(table, target.name);
    if (fit && !column) column = table.require(target.name, target.ordered ? "--ordinal" : "--task");
    // A single one is an error of its row. Several could pass for a class.
    const auto is_formula = [&](const CsvRow& row) { return lacks_result(table, cell_at(row, column)); };
    if (std::ranges::count_if(table.rows(), is_formula) > 1) refuse_formulas(table, column);
    DataOptions codes = options_for_column(table, target.name, request.data);
    if (fit && target.classes.empty() && target.ordered) {
      target.classes = find_grades(table, *column, codes);
    } else if (fit && target.classes.empty()) {
      question_numbers(table, *column, codes, log);
      target.classes = find_classes(table, *column, codes, log);
    }
    if (column && target.classes.empty()) check_grade_one(table, *column, codes);
    labels.push_back({std::move(target), column, std::move(codes)});
  }
  if (!labels.empty() || request.data.segment || !request.outcomes.empty()) return labels;

  std::vector<std::string> passed_over;
  for (size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    if (reserved.contains(column)) continue;
    DataOptions codes = options_for_column(table, name, request.data);
    const std::string reason = name.empty() ? "no name" : why_not_a_label(table, column, codes);
    if (!reason.empty()) {
      passed_over.push_back(fmt::format("{} ({})", name.empty() ? fmt::format("column {}", column + 1) : name, reason));
    } else if (!is_utf8(name)) {
      throw Error(fmt::format("{}: column {} is not UTF-8. Give --encoding.", table.file().string(), shown(name)));
    } else {
      check_grade_one(table, column, codes);
      if (fit) question_numbers(table, column, codes, log);
      labels.push_back({{name_key(name)}, table.find(name), std::move(codes)});
    }
  }
  if (!passed_over.empty())
    log.note(fmt::format("Columns passed over as labels: {}. --task takes any of them.", fmt::join(passed_over, ", ")));
  if (fit) announce_labels(labels, log);
  return labels;
}

void check_groups(const std::vector<std::string>& groups, const std::vector<Target>& targets) {
  std::vector<std::string> taken{"id"};
  for (const std::string& label : labels_of(targets)) taken.insert(taken.end(), {label + "_logit", label + "_prob"});
  for (const Target& target : targets) {
    if (!target.classes.empty()) taken.insert(taken.end(), {target.name + "_class", target.name + "_grade"});
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    const std::string& group = groups[index];
    if (find_name(groups, group) != index) throw Error(fmt::format("--by names {} twice.", shown(group)));
    // Any column that ends so is read back as a label's truth.
    if (!find_name(taken, group) && !name_key(group).ends_with("_true")) continue;
    throw Error(fmt::format("--by {} would clash with the columns that predictions have of their own. Rename it.",
                            shown(group)));
  }
}

float read_label(std::string_view cell, std::string_view label, const DataOptions& options, RosterEntry& entry) {
  std::optional<float> value = parse_label(cell, options);
  if (!value) value = parse_soft_label(cell);
  if (!value) {
    entry.report(
        Problem::Kind::table,
        fmt::format(
            "has {} in column {}. Use 0, 1 or an empty cell, or name the value in --positive, --negative or --unknown.",
            shown(cell), shown(label)));
  }
  return value.value_or(NAN);
}

std::vector<float> read_target(std::string_view cell, const Target& target, const DataOptions& options,
                               RosterEntry& entry) {
  if (target.classes.empty()) return {read_label(cell, target.name, options, entry)};
  const bool left_out = is_listed(cell, options.unknown);
  const std::optional<size_t> found = left_out ? std::nullopt : find_class(target.classes, cell);
  std::vector<float> values(target.classes.size(), found ? 0 : NAN);
  if (found) {
    values[*found] = 1;
  } else if (!left_out && !is_unknown(cell)) {
    entry.report(
        Problem::Kind::table,
        fmt::format("has {} in column {}. Use {} or an empty cell, or list the value in --classes or --unknown.",
                    shown(cell), shown(target.name), fmt::join(target.classes, ", ")));
  }
  return values;
}

}  // namespace mri
