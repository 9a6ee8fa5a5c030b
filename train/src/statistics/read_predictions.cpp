#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <unordered_set>

#include "mri/base/error.h"
#include "mri/train/target_kinds.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/statistics/caveats.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/disguises.h"
#include "volumes/internal/tables/follow_up.h"
#include "volumes/internal/tables/numbers.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_before(const Table& table, std::string_view suffix) {
  std::vector<std::string> names;
  for (const std::string& column : table.columns()) {
    if (name_key(column).ends_with(suffix))
      names.emplace_back(trimmed(column.substr(0, column.size() - suffix.size())));
  }
  return names;
}

// Folds that are words, such as sites, get numbers below 0.
std::vector<Exam> read_exams(const Table& table, const std::vector<std::string>& by) {
  const std::optional<size_t> id = table.find("id");
  const std::optional<size_t> patient = table.find("patient");
  const std::optional<size_t> fold = table.find("fold");
  std::vector<size_t> groups;
  groups.reserve(by.size());
  for (const std::string& name : by) groups.push_back(table.require(name, "--by"));
  std::vector<std::string_view> fold_cells;
  for (const CsvRow& row : table.rows()) fold_cells.push_back(cell_at(row, fold));
  const std::vector<NamedFold> folds = number_folds(fold_cells);
  std::vector<Exam> exams;
  exams.reserve(table.rows().size());
  // Sorting hashes takes a fraction of the time that a set of a million ids does, which is then needed only to name
  // one.
  std::vector<size_t> hashes;
  hashes.reserve(table.rows().size());
  for (const CsvRow& row : table.rows()) hashes.push_back(std::hash<std::string_view>()(cell_at(row, id)));
  std::sort(hashes.begin(), hashes.end());
  const bool may_repeat = std::ranges::adjacent_find(hashes) != hashes.end();
  std::unordered_set<std::string_view> seen;
  for (const CsvRow& row : table.rows()) {
    Exam& exam = exams.emplace_back();
    exam.id = cell_at(row, id);
    std::string fault = table.shape_fault(row);
    if (may_repeat && !seen.insert(cell_at(row, id)).second)
      fault = "has the id of an earlier row. Give each exam one row.";
    if (!fault.empty()) throw Error(fmt::format("{}: exam {} {}", table.where(row), shown(exam.id), fault));
    exam.patient = !patient || is_unknown(cell_at(row, patient)) ? exam.id : cell_at(row, patient);
    exam.fold = folds[exams.size() - 1].number;
    exam.fold_name = folds[exams.size() - 1].name;
    for (const size_t column : groups) exam.groups.emplace_back(cell_at(row, column));
  }
  return exams;
}

// By row: NaN for an empty cell or an absent column.
NumberColumn read_scores(const Table& table, std::optional<size_t> column, bool is_share, bool takes_words = false) {
  const size_t rows = table.rows().size();
  if (!column) return {"", std::vector<std::string>(rows), Numbers(rows, NAN)};
  NumberColumn numbers = read_numbers(table, *column);
  const DataOptions usual;
  for (size_t place = 0; place < rows; ++place) {
    const std::string& cell = numbers.cells[place];
    double& number = numbers.values[place];
    if (cell.empty()) continue;
    if (std::isnan(number)) number = parse_number(cell).value_or(NAN);
    if (std::isnan(number) && takes_words) number = parse_label(cell, usual).value_or(NAN);
    if (std::isnan(number) && find_name({"inf", "-inf"}, cell)) number = cell.starts_with('-') ? -INFINITY : INFINITY;
    if (is_share && numbers.unit == "%") number /= 100;
    if (is_share ? number >= 0 && number <= 1 : !std::isnan(number)) continue;
    const CsvRow& row = table.rows()[place];
    throw Error(fmt::format("{} has {} in column {}. Use a number{}.", table.where(row), shown(cell_at(row, column)),
                            shown(numbers.name), is_share ? " from 0 to 1" : ""));
  }
  return numbers;
}

void read_label(const Table& table, const std::string& label, Predictions& predictions) {
  const Numbers truths = read_scores(table, table.require(label + "_true", "its truth"), true, true).values;
  const std::optional<size_t> of_logits = table.find(label + "_logit");
  const Numbers logits = read_scores(table, of_logits, false).values;
  const Numbers probabilities =
      read_scores(table, of_logits ? table.find(label + "_prob") : table.require(label + "_prob", "or _logit"), true)
          .values;
  for (size_t place = 0; place < table.rows().size(); ++place) {
    const CsvRow& row = table.rows()[place];
    const auto truth = static_cast<float>(truths[place]);
    double logit = logits[place];
    double probability = probabilities[place];
    if (std::isnan(probability)) probability = sigmoid(logit);
    if (std::isnan(logit)) logit = logit_of(probability);
    if (std::isnan(logit) && !std::isnan(truth))
      throw Error(fmt::format("{} has a truth and no prediction for {}. Fill it in, or delete the row.",
                              table.where(row), shown(label)));
    predictions.exams[place].labels.push_back(truth);
    predictions.logits[place].push_back(logit);
    predictions.probabilities[place].push_back(probability);
  }
}

// A name is an outcome if it has a kind's first predicted column, and else a label.
void sort_names(const Table& table, Predictions& predictions) {
  for (const std::string& name : names_before(table, "_true")) {
    const auto& kinds = target_kinds().all();
    const auto kind = std::ranges::find_if(
        kinds, [&](const TargetKind& one) { return table.find(name + one.predicted_columns.front()).has_value(); });
    if (kind == kinds.end() || table.find(name + "_logit") || table.find(name + "_prob")) {
      predictions.labels.push_back(name);
    } else {
      predictions.outcomes.push_back({kind->name, std::vector(kind->truth_columns.size(), name)});
    }
  }
}

// The truths in such a table have passed these checks as part of their manifest, where --unknown had its say. A part of
// them may look odder than the whole.
bool was_written_by_us(const Table& table) {
  const fs::path folder = table.file().parent_path();
  return table.find("fold") == size_t{2} &&
         (table.find(caveats_column) || fs::exists(folder / "run.json") || fs::exists(folder / "metrics.jsonl"));
}

void check_truths(const Table& table, const TargetKind& kind, const std::vector<NumberColumn>& truths,
                  const NumberColumn& predicted) {
  const NumberColumn& truth = truths.front();
  refuse_dates(table, truth, kind.is_time_to_event);
  Numbers values = truth.values;
  if (kind.has_interval) {
    if (!truth.unit.empty() && !predicted.unit.empty() && truth.unit != predicted.unit) {
      throw Error(fmt::format("{} has column {} in {}, and column {} in {}. Write both in one unit.",
                              table.file().string(), shown(truth.name), truth.unit, shown(predicted.name),
                              predicted.unit));
    }
    values.insert(values.end(), predicted.values.begin(), predicted.values.end());
  }
  if (const Numbers codes = find_missing_codes(values); !codes.empty()) {
    const double code = codes.front();
    const size_t place = std::ranges::find(values, code) - values.begin();
    throw Error(fmt::format("{} has {} in column {}, which looks like a code for a missing value. Empty such cells.",
                            table.where(table.rows()[place % table.rows().size()]), code,
                            shown(place < table.rows().size() ? truth.name : predicted.name)));
  }
  if (!kind.is_time_to_event) return;
  NumberColumn events = truths.back();
  const DataOptions usual;
  std::ranges::transform(events.cells, events.values.begin(),
                         [&](const std::string& cell) { return parse_label(cell, usual).value_or(NAN); });
  refuse_lost_follow_up(table, truth, events);
}

void read_outcome(const Table& table, size_t index, Predictions& predictions) {
  const Outcome& outcome = predictions.outcomes[index];
  const TargetKind& kind = target_kinds().at(outcome.kind);
  std::vector<std::string> names;
  std::vector<NumberColumn> truths, columns;
  truths.reserve(kind.truth_columns.size());
  columns.reserve(kind.predicted_columns.size());
  for (const std::string& suffix : kind.truth_columns)
    truths.push_back(read_numbers(table, table.require(names.emplace_back(outcome.name() + suffix), "--" + kind.name)));
  for (const std::string& suffix : kind.predicted_columns)
    columns.push_back(read_scores(table, table.find(outcome.name() + suffix), false));
  if (!was_written_by_us(table)) check_truths(table, kind, truths, columns.front());
  for (size_t place = 0; place < table.rows().size(); ++place) {
    const CsvRow& row = table.rows()[place];
    std::vector<std::string_view> cells;
    cells.reserve(truths.size());
    for (const NumberColumn& column : truths) cells.emplace_back(column.cells[place]);
    Exam& exam = predictions.exams[place];
    try {
      std::ranges::copy(kind.read(names, cells), std::back_inserter(exam.values));
    } catch (const Error& error) {
      throw Error(fmt::format("{} {}", table.where(row), error.what()));
    }
    Numbers& predicted = predictions.predicted[place].emplace_back();
    for (const NumberColumn& column : columns) {
      if (std::isinf(predicted.emplace_back(column.values[place])))
        throw Error(fmt::format("{} has no finite number in column {}.", table.where(row), shown(column.name)));
    }
    if (std::isnan(predicted[0]) && truth_of(exam, predictions.outcomes, index))
      throw Error(fmt::format("{} has a truth and no {}. Fill it in, or delete the row.", table.where(row),
                              shown(outcome.name() + kind.predicted_columns[0])));
  }
}

// A threshold that `predict` recorded was not chosen on these exams.
ThresholdRule read_rule(const Table& table, const std::string& label) {
  const std::optional<size_t> column = table.find(label + "_threshold");
  if (!column || table.rows().empty()) return {};
  const auto value_in = [&](const CsvRow& row) { return parse_number(cell_at(row, column)); };
  const std::optional<double> first = value_in(table.rows().front());
  const bool constant = first && std::ranges::count(table.rows(), first, value_in) == std::ssize(table.rows());
  return constant ? ThresholdRule{ThresholdRule::Kind::fixed, *first} : ThresholdRule{};
}

template <class Results>
void read_notes(const Table& table, Results& results) {
  const std::optional<size_t> caveats = table.find(caveats_column);
  const std::optional<size_t> outside = table.find(outside_column);
  for (size_t place = 0; place < results.exams.size(); ++place) {
    const CsvRow& row = table.rows()[place];
    if (cell_at(row, caveats).empty() && cell_at(row, outside).empty()) continue;
    ExamNote& note = results.notes[results.exams[place].id];
    note.outside_training = trimmed(cell_at(row, outside));
    std::istringstream words{std::string(cell_at(row, caveats))};
    for (std::string word; words >> word;) note.caveats.push_back(word);
  }
  results.caveats = explain_notes(results.exams, results.notes);
}

void read_called_classes(const Table& table, const Target& target, Predictions& predictions) {
  const std::optional<size_t> column = table.find(target.name + "_class");
  for (size_t place = 0; column && place < predictions.exams.size(); ++place) {
    const CsvRow& row = table.rows()[place];
    const std::string_view cell = trimmed(cell_at(row, column));
    const std::vector<std::string>& classes = target.classes;
    auto found = std::ranges::find(classes, cell);
    if (found == classes.end()) found = std::ranges::find(classes, name_key(cell), name_key);
    if (found == classes.end() && parse_number(cell))
      found = std::ranges::find(classes, parse_number(cell), parse_number);
    if (found != classes.end()) {
      predictions.notes[predictions.exams[place].id].classes[target.name] = *found;
    } else if (!is_unknown(cell)) {
      throw Error(fmt::format("{} has {} in column {}. Use one of {}.", table.where(row), shown(cell),
                              shown(table.columns()[*column]), fmt::join(classes, ", ")));
    }
  }
}

}  // namespace

Predictions read_predictions(const fs::path& file, const std::vector<std::string>& by) {
  const Table table(file, "id");
  Predictions predictions{.labels = {}, .groups = by};
  sort_names(table, predictions);
  if (predictions.labels.empty() && predictions.outcomes.empty()) {
    throw Error(
        fmt::format("{} has no column <label>_true beside <label>_logit, _prob, _value or _risk. Its columns are: {}.",
                    file.string(), table.listed_columns()));
  }
  predictions.exams = read_exams(table, by);
  predictions.logits.resize(predictions.exams.size());
  predictions.probabilities.resize(predictions.exams.size());
  for (const std::string& label : predictions.labels) {
    read_label(table, label, predictions);
    predictions.rules.push_back(read_rule(table, label));
  }
  if (!predictions.outcomes.empty()) predictions.predicted.resize(predictions.exams.size());
  for (size_t outcome = 0; outcome < predictions.outcomes.size(); ++outcome) read_outcome(table, outcome, predictions);
  read_notes(table, predictions);
  apply_softmax_to_classes(predictions, names_before(table, "_prob"));
  predictions.targets = infer_targets(predictions, names_before(table, "_class"));
  for (Target& target : predictions.targets) {
    target.ordered = table.find(target.name + grade_suffix).has_value();
    read_called_classes(table, target, predictions);
  }
  return predictions;
}

Segmentations read_segmentations(const fs::path& file, const std::vector<std::string>& by) {
  const Table table(file, "id");
  Segmentations result{.classes = names_before(table, "_dice"), .exams = read_exams(table, by), .groups = by};
  // A class may itself be called so, and then no other is called what comes before.
  std::erase_if(result.classes, [&](const std::string& name) {
    constexpr std::string_view surface = "_surface";
    return name_key(name).ends_with(surface) && table.find(name.substr(0, name.size() - surface.size()) + "_dice");
  });
  if (result.classes.empty() || result.exams.empty())
    throw Error(fmt::format("{} has no rows with a column <class>_dice. Its columns are: {}.", file.string(),
                            table.listed_columns()));
  const size_t rows = table.rows().size();
  result.dice.resize(rows);
  result.figures.assign(rows, std::vector<MaskFigures>(result.classes.size()));
  const auto numbers_in = [&](const std::string& column) {
    return read_scores(table, table.find(column), column.ends_with("_dice")).values;
  };
  const auto if_finite = [](double number) { return std::isfinite(number) ? std::optional(number) : std::nullopt; };
  for (size_t place = 0; place < result.classes.size(); ++place) {
    const Numbers dice = numbers_in(result.classes[place] + "_dice");
    for (size_t row = 0; row < rows; ++row) result.dice[row].push_back(if_finite(dice[row]));
    for (const auto& [suffix, figure] : mask_figure_columns) {
      const Numbers own = numbers_in(result.classes[place] + suffix);
      for (size_t row = 0; row < rows; ++row) result.figures[row][place].*figure = if_finite(own[row]);
    }
  }
  // Another tool's column of that name may hold words.
  for (size_t row = 0; row < rows && table.find(confidence_column); ++row)
    result.confidence.push_back(parse_number(cell_at(table.rows()[row], table.find(confidence_column))));
  read_notes(table, result);
  return result;
}

bool is_table_of_masks(const fs::path& file) {
  const Table table(file, "id");
  return !names_before(table, "_dice").empty() && names_before(table, "_true").empty();
}

}  // namespace mri
