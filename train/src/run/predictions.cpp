#include "train/src/run/predictions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <unordered_set>

#include "mri/volumes/error.h"
#include "train/src/statistics/calibration.h"
#include "volumes/src/support/files.h"
#include "volumes/src/tables/cells.h"
#include "volumes/src/tables/table.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

std::string first_cells(const Exam& exam) {
  return fmt::format("\n{},{},{}", csv_cell(exam.id), csv_cell(exam.patient),
                     exam.fold ? std::to_string(*exam.fold) : "");
}

// Every table has these two already.
bool needs_column(const std::string& group) { return !find_name({"patient", "fold"}, group); }

std::vector<std::string> names_before(const Table& table, std::string_view suffix) {
  std::vector<std::string> names;
  for (const std::string& column : table.columns()) {
    if (name_key(column).ends_with(suffix))
      names.emplace_back(trimmed(column.substr(0, column.size() - suffix.size())));
  }
  return names;
}

std::vector<Exam> read_exams(const Table& table, const std::vector<std::string>& by) {
  const std::optional<size_t> id = table.find("id");
  const std::optional<size_t> patient = table.find("patient");
  const std::optional<size_t> fold = table.find("fold");
  std::vector<size_t> groups;
  groups.reserve(by.size());
  for (const std::string& name : by) groups.push_back(table.require(name, "--by"));
  std::vector<Exam> exams;
  exams.reserve(table.rows().size());
  std::unordered_set<std::string_view> seen(table.rows().size());
  for (const CsvRow& row : table.rows()) {
    Exam& exam = exams.emplace_back();
    exam.id = cell_at(row, id);
    std::string fault = table.shape_fault(row);
    if (!seen.insert(cell_at(row, id)).second) fault = "has the id of an earlier row. Give each exam one row.";
    if (!fault.empty()) throw Error(fmt::format("{}: exam {} {}", table.where(row), shown(exam.id), fault));
    exam.patient = is_unknown(cell_at(row, patient)) ? exam.id : cell_at(row, patient);
    if (is_digits(cell_at(row, fold)) && cell_at(row, fold).size() < 9) exam.fold = std::stoi(row.cells[*fold]);
    for (const size_t column : groups) exam.groups.emplace_back(cell_at(row, column));
  }
  return exams;
}

// NaN for an empty cell or an absent column.
double read_number(const Table& table, const CsvRow& row, std::optional<size_t> column, bool is_share) {
  const std::string_view cell = cell_at(row, column);
  if (const std::optional<double> number = parse_number(cell)) {
    if (!is_share || (*number >= 0 && *number <= 1)) return *number;
  } else if (is_unknown(cell)) {
    return NAN;
  } else if (!is_share && find_name({"inf", "-inf"}, cell)) {
    return cell.starts_with('-') ? -INFINITY : INFINITY;
  }
  throw Error(fmt::format("{} has {} in column {}. Use a number{}.", table.where(row), shown(cell),
                          shown(table.columns()[*column]), is_share ? " from 0 to 1" : ""));
}

void read_label(const Table& table, const std::string& label, Predictions& predictions) {
  const size_t truths = table.require(label + "_true", "its truth");
  const std::optional<size_t> logits = table.find(label + "_logit");
  const std::optional<size_t> probabilities =
      logits ? table.find(label + "_prob") : table.require(label + "_prob", "or _logit");
  const DataOptions usual;
  for (size_t place = 0; place < table.rows().size(); ++place) {
    const CsvRow& row = table.rows()[place];
    const std::optional<float> word = parse_label(cell_at(row, truths), usual);
    const float truth = word ? *word : static_cast<float>(read_number(table, row, truths, true));
    double logit = read_number(table, row, logits, false);
    double probability = read_number(table, row, probabilities, true);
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

}  // namespace

std::string format_table(const Predictions& predictions) {
  std::string table = "id,patient,fold";
  for (const std::string& label : predictions.labels) {
    for (const char* suffix : {"_true", "_logit", "_prob"}) table += "," + csv_cell(label + suffix);
  }
  for (const std::string& group : predictions.groups) table += needs_column(group) ? "," + csv_cell(group) : "";
  for (size_t row = 0; row < predictions.exams.size(); ++row) {
    const Exam& exam = predictions.exams[row];
    table += first_cells(exam);
    for (size_t label = 0; label < predictions.labels.size(); ++label) {
      const float truth = exam.labels.at(label);
      table += fmt::format(",{},{},{}", std::isnan(truth) ? "" : fmt::to_string(truth),
                           predictions.logits.at(row).at(label), predictions.probabilities.at(row).at(label));
    }
    for (size_t group = 0; group < predictions.groups.size(); ++group)
      table += needs_column(predictions.groups[group]) ? "," + csv_cell(exam.groups.at(group)) : "";
  }
  return table + "\n";
}

std::string format_table(const Segmentations& segmentations, const std::vector<std::string>& files) {
  std::string table = files.empty() ? "id,patient,fold" : "id,patient,fold,mask";
  for (const std::string& name : segmentations.classes) table += "," + csv_cell(name + "_dice");
  for (size_t row = 0; row < segmentations.exams.size(); ++row) {
    table += first_cells(segmentations.exams[row]);
    if (!files.empty()) table += "," + csv_cell(files[row]);
    for (const std::optional<double>& dice : segmentations.dice[row]) table += dice ? fmt::format(",{}", *dice) : ",";
  }
  return table + "\n";
}

void write_predictions(const fs::path& file, const Predictions& predictions) {
  make_folder(file.parent_path());
  write_file(file, {format_table(predictions)});
}

Predictions read_predictions(const fs::path& file, const std::vector<std::string>& by) {
  const Table table(file, "id");
  Predictions predictions{.labels = names_before(table, "_true"), .groups = by};
  if (predictions.labels.empty()) {
    throw Error(fmt::format("{} has no column <label>_true beside <label>_logit or <label>_prob. Its columns are: {}.",
                            file.string(), fmt::join(table.columns(), ", ")));
  }
  predictions.exams = read_exams(table, by);
  predictions.logits.resize(predictions.exams.size());
  predictions.probabilities.resize(predictions.exams.size());
  for (const std::string& label : predictions.labels) read_label(table, label, predictions);
  return predictions;
}

Segmentations read_segmentations(const fs::path& file) {
  const Table table(file, "id");
  Segmentations result{names_before(table, "_dice"), read_exams(table, {})};
  for (const CsvRow& row : table.rows()) {
    result.dice.emplace_back();
    for (const std::string& name : result.classes)
      result.dice.back().push_back(parse_number(cell_at(row, table.find(name + "_dice"))));
  }
  return result;
}

void check_predictions_target(const fs::path& file) {
  if (!fs::exists(file) || (fs::is_regular_file(file) && fs::is_empty(file))) return;
  std::string header(4096, ' ');
  if (fs::is_regular_file(file)) std::ifstream(file).read(header.data(), std::ssize(header));
  const bool ours = header.starts_with("id,patient,fold,") && header.find("_logit") != std::string::npos;
  if (!ours)
    throw Error(fmt::format("{} exists and is not a table of predictions. Choose another --out.", file.string()));
  if (file.filename() == "predictions.csv" && fs::exists(file.parent_path() / "metrics.jsonl")) {
    throw Error(fmt::format("{} holds a run's validation results. Choose another --out.", file.string()));
  }
}

}  // namespace mri
