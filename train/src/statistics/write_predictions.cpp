#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/internal/files.h"
#include "mri/base/error.h"
#include "mri/train/target_kinds.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/statistics/class_labels.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

struct Column {
  std::string name;
  std::function<std::string(size_t row)> cell;
};

using Columns = std::vector<Column>;

std::string number_cell(const auto& number) { return number ? fmt::to_string(*number) : ""; }

Columns exam_columns(const std::vector<Exam>& exams) {
  return {{"id", [&](size_t row) { return csv_cell(exams[row].id); }},
          {"patient", [&](size_t row) { return csv_cell(exams[row].patient); }},
          {"fold", [&](size_t row) { return csv_cell(fold_label(exams[row])); }}};
}

void add_group_columns(Columns& columns, const std::vector<Exam>& exams, const std::vector<std::string>& groups) {
  for (size_t group = 0; group < groups.size(); ++group) {
    // Every table has these two already.
    if (find_name({"patient", "fold"}, groups[group])) continue;
    columns.push_back({groups[group], [&exams, group](size_t row) { return csv_cell(exams[row].groups.at(group)); }});
  }
}

// `caveats` is there only if an exam has one.
void add_note_columns(Columns& columns, const std::vector<Exam>& exams, const ExamNotes& notes, bool of_new_exams) {
  const auto note_of = [&](size_t row) { return notes.contains(exams[row].id) ? notes.at(exams[row].id) : ExamNote{}; };
  bool any_outside = false;
  bool any_caveat = false;
  for (size_t row = 0; row < exams.size(); ++row) {
    any_outside = any_outside || !note_of(row).outside_training.empty();
    any_caveat = any_caveat || !note_of(row).caveats.empty();
  }
  if (of_new_exams || any_outside)
    columns.push_back({outside_column, [=](size_t row) { return csv_cell(note_of(row).outside_training); }});
  if (any_caveat) {
    columns.push_back(
        {caveats_column, [=](size_t row) { return csv_cell(fmt::to_string(fmt::join(note_of(row).caveats, " "))); }});
  }
}

// In the grades' own numbers, or for words in their places from 0.
double expected_grade(const ClassLabels& classes, const std::vector<double>& probabilities) {
  const std::vector<std::string>& names = classes.target.classes;
  const bool numbers =
      std::ranges::all_of(names, [](const std::string& name) { return parse_number(name).has_value(); });
  double sum = 0;
  for (size_t grade = 0; grade < names.size(); ++grade)
    sum += probabilities[classes.labels[grade]] * (numbers ? *parse_number(names[grade]) : static_cast<double>(grade));
  return sum;
}

void add_call_columns(Columns& columns, const Predictions& table) {
  std::vector<bool> is_class(table.labels.size());
  for (const ClassLabels& classes : class_labels_of(table)) {
    for (const size_t label : classes.labels) is_class[label] = true;
    columns.push_back({classes.target.name + "_class", [&table, classes](size_t row) {
                         return csv_cell(classes.target.classes[highest_class(classes, table.probabilities[row])]);
                       }});
    if (!classes.target.ordered) continue;
    columns.push_back({classes.target.name + grade_suffix, [&table, classes](size_t row) {
                         return fmt::to_string(expected_grade(classes, table.probabilities[row]));
                       }});
  }
  for (size_t label = 0; label < table.thresholds.size(); ++label) {
    const std::optional<double> threshold = table.thresholds[label];
    const auto call = [&table, label, threshold](size_t row) {
      return !threshold ? "" : table.probabilities[row][label] >= *threshold ? "1" : "0";
    };
    if (!is_class.at(label)) columns.push_back({table.labels[label] + "_call", call});
    columns.push_back({table.labels[label] + "_threshold", [threshold](size_t) { return number_cell(threshold); }});
  }
}

void add_outcome_columns(Columns& columns, const Predictions& table) {
  size_t value = 0;
  for (size_t outcome = 0; outcome < table.outcomes.size(); ++outcome) {
    const std::string& name = table.outcomes[outcome].name();
    const TargetKind& kind = target_kinds().at(table.outcomes[outcome].kind);
    for (const std::string& suffix : kind.truth_columns) {
      columns.push_back({name + suffix, [&table, place = value++](size_t row) {
                           const double truth = table.exams[row].values.at(place);
                           return std::isnan(truth) ? "" : fmt::to_string(truth);
                         }});
    }
    size_t next = 0;
    for (const std::string& suffix : predicted_columns_of(table.outcomes[outcome])) {
      columns.push_back({name + suffix, [&table, outcome, part = next++](size_t row) {
                           const double predicted = table.predicted.at(row).at(outcome).at(part);
                           return std::isnan(predicted) ? "" : fmt::to_string(predicted);
                         }});
    }
  }
}

std::string as_csv(const Columns& columns, size_t rows) {
  std::string text;
  for (const Column& column : columns) text += csv_cell(column.name) + (&column == &columns.back() ? '\n' : ',');
  for (size_t row = 0; row < rows; ++row) {
    for (const Column& column : columns) text += column.cell(row) + (&column == &columns.back() ? '\n' : ',');
  }
  return text;
}

}  // namespace

std::string format_table(const Predictions& table) {
  Columns columns = exam_columns(table.exams);
  for (size_t label = 0; label < table.labels.size(); ++label) {
    const std::string& name = table.labels[label];
    columns.push_back({name + "_true", [&table, label](size_t row) {
                         const float truth = table.exams[row].labels.at(label);
                         return std::isnan(truth) ? "" : fmt::to_string(truth);
                       }});
    for (const auto& [suffix, values] : {std::pair("_logit", &table.logits), {"_prob", &table.probabilities}})
      columns.push_back(
          {name + suffix, [of = values, label](size_t row) { return fmt::to_string(of->at(row).at(label)); }});
  }
  add_outcome_columns(columns, table);
  add_group_columns(columns, table.exams, table.groups);
  add_call_columns(columns, table);
  add_note_columns(columns, table.exams, table.notes, !table.thresholds.empty());
  return as_csv(columns, table.exams.size());
}

std::string format_table(const Segmentations& table, const MaskFiles& files) {
  Columns columns = exam_columns(table.exams);
  for (const auto& [name, own] : files)
    columns.push_back({name, [of = &own](size_t row) { return csv_cell(of->at(row)); }});
  for (size_t number = 0; number < table.classes.size(); ++number)
    columns.push_back({table.classes[number] + "_dice",
                       [&table, number](size_t row) { return number_cell(table.dice[row][number]); }});
  for (size_t number = 0; number < table.classes.size() && !table.figures.empty(); ++number) {
    for (const auto& [suffix, figure] : mask_figure_columns) {
      columns.push_back({table.classes[number] + suffix, [&table, number, own = figure](size_t row) {
                           return number_cell(table.figures[row][number].*own);
                         }});
    }
  }
  if (!table.confidence.empty())
    columns.push_back({confidence_column, [&table](size_t row) { return number_cell(table.confidence[row]); }});
  add_group_columns(columns, table.exams, table.groups);
  add_note_columns(columns, table.exams, table.notes, !files.empty());
  return as_csv(columns, table.exams.size());
}

void check_group_names(const Manifest& manifest) {
  std::vector<std::string> ours = {outside_column, caveats_column};
  for (const Target& target : manifest.targets)
    ours.push_back(target.name + (target.classes.empty() ? "_call" : "_class"));
  for (const std::string& label : manifest.labels) ours.push_back(label + "_threshold");
  for (const Outcome& outcome : manifest.outcomes) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    for (const auto& suffixes : {kind.truth_columns, predicted_columns_of(outcome)}) {
      for (const std::string& suffix : suffixes) ours.push_back(outcome.name() + suffix);
    }
  }
  for (const std::string& group : manifest.groups) {
    if (find_name(ours, group))
      throw Error(
          fmt::format("--by {} has the name of a column that tables of predictions have. Rename it.", shown(group)));
  }
}

void write_predictions(const fs::path& file, const Predictions& predictions) {
  make_folder(file.parent_path());
  write_file(file, {format_table(predictions)});
}

void check_predictions_target(const fs::path& file) {
  if (!fs::exists(file) || (fs::is_regular_file(file) && fs::is_empty(file))) return;
  std::string header(4096, ' ');
  if (fs::is_regular_file(file)) std::ifstream(file).read(header.data(), std::ssize(header));
  const auto has_column = [&](const std::string& suffix) { return header.find(suffix) != std::string::npos; };
  const auto has_kind = [&](const TargetKind& kind) { return has_column(kind.predicted_columns.front()); };
  const bool ours = header.starts_with("id,patient,fold,") && has_column("_true,") &&
                    (has_column("_logit") || std::ranges::any_of(target_kinds().all(), has_kind));
  if (!ours)
    throw Error(fmt::format("{} exists and is not a table of predictions. Choose another --out.", file.string()));
  if (file.filename() == "predictions.csv" && fs::exists(file.parent_path() / "metrics.jsonl")) {
    throw Error(fmt::format("{} holds a run's validation results. Choose another --out.", file.string()));
  }
}

void write_segmentations(const std::filesystem::path& file, const Segmentations& table) {
  write_file(file, {format_table(table)});
}

}  // namespace mri
