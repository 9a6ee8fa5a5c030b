#include "train/src/targets/table_parts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/internal/files.h"
#include "mri/train/config.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

Cells operator+(Cells first, const Cells& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string listed(const Cells& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string capitalised(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] += 'A' - 'a';
  return text;
}

std::string class_in_words(const std::string& name) { return is_digits(name) ? "class " + name : name; }

std::string target_in_words(const std::string& target, const std::string& figure) {
  return figure == "dice" ? class_in_words(target) : target;
}

std::string positives_in_words(const Manifest& manifest, size_t label) {
  for (const Target& target : manifest.targets) {
    const std::optional<size_t> place = find_name(labels_of({target}), manifest.labels[label]);
    if (place && !target.classes.empty()) return target.name + ": " + target.classes[*place];
  }
  return manifest.labels[label] + " positive";
}

std::string word_for(std::string_view name, FitOptions options) {
  return std::get<std::string>(option_named(all_of(describe(options)), name).get());
}

Cells fold_head(const ModelResult& model) {
  return Cells{"Fold", "Exams", "Patients"} + (model.epochs_run > 0 ? Cells{"Kept epoch"} : Cells());
}

TableRow fold_cells(const ModelResult& model, const std::vector<Exam>& exams) {
  int count = 0;
  std::string label = std::to_string(model.fold);
  std::set<std::string_view> patients;
  for (const Exam& exam : exams) {
    if (exam.fold != model.fold) continue;
    ++count;
    label = fold_label(exam);
    patients.insert(exam.patient);
  }
  return TableRow{label, std::to_string(count), std::to_string(patients.size())} +
         (model.epochs_run > 0 ? TableRow{fmt::format("{} of {}", model.kept_epoch, model.epochs_run)} : TableRow());
}

Breakdown all_rows_of(const Predictions& table) { return {"", "", {{"", every_row(table)}}}; }

std::vector<Breakdown> breakdowns_of(const Predictions& table) {
  std::vector<Breakdown> all;
  for (const std::string& name : table.groups) {
    Breakdown own{", by " + name, "-by-" + file_name_for(name), {}, all.size()};
    for (const auto& [value, rows] : rows_by_group(table, all.size()))
      own.subsets.push_back({", " + (value.empty() ? "not given" : value), rows});
    all.push_back(own);
  }
  return all;
}

}  // namespace mri
