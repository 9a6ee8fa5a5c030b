#include "train/src/run/exam_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/internal/hash.h"
#include "mri/base/error.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"

namespace mri {
namespace {

constexpr std::array<std::string_view, 6> list_columns = {"id", "patient", "split", "fold", "labels", "scans"};
using Row = std::array<std::string, list_columns.size()>;

// With a letter in front, or a spreadsheet could take it for a number.
std::string fingerprint(std::string_view text) { return fmt::format("x{:016x}", hash_of(text)); }

Row row_of(const Dataset& dataset, size_t index) {
  const Exam& exam = dataset.manifest.exams[index];
  std::string scans;
  for (const CachedStack& stack : dataset.stacks[index]) scans += fmt::format("{} ", stack.fingerprint);
  const uint64_t mask = dataset.stack_masks.empty() ? 0 : dataset.stack_masks[index][0].stack.fingerprint;
  std::string truths = fmt::format("{} {}", exam.labels, mask);
  for (size_t series = 1; !dataset.mask_series.empty() && series < dataset.stacks[index].size(); ++series)
    truths += fmt::format(" {}", dataset.stack_masks[index][series].stack.fingerprint);
  for (size_t series = 0; !dataset.stack_masks.empty() && series < dataset.stacks[index].size(); ++series) {
    for (size_t number = 0; number < dataset.mask_values.size(); ++number) {
      if (!dataset.stack_masks[index][series].annotates(number)) truths += fmt::format(" without {}", number);
    }
  }
  if (!exam.values.empty()) truths += fmt::to_string(exam.values);
  if (!exam.covariates.empty()) truths += fmt::format("{}", exam.covariates);
  if (!dataset.slice_labels.names.empty()) truths += fmt::format("{}", dataset.slice_labels.values[index]);
  return {exam.id,          exam.patient,        std::string(name_of(exam.split)),
          fold_label(exam), fingerprint(truths), fingerprint(scans)};
}

std::vector<Row> read_rows(const std::filesystem::path& file) {
  const Table table(file, "id");
  std::vector<Row> rows(table.rows().size());
  for (size_t column = 0; column < list_columns.size(); ++column) {
    const size_t place = table.require(list_columns.at(column), "a run writes it");
    for (size_t row = 0; row < rows.size(); ++row) rows[row].at(column) = cell_at(table.rows()[row], place);
  }
  return rows;
}

void restore_spellings(const std::vector<Exam>& listed, std::vector<Exam>& exams, Log& log) {
  const auto patient_of = [](const Exam& exam) { return patient_key(exam.patient); };
  if (!std::ranges::equal(listed, exams, {}, &Exam::id, &Exam::id) ||
      !std::ranges::equal(listed, exams, {}, patient_of, patient_of))
    return;
  const std::vector<int> numbers = number_patients(listed);
  bool spelt_twice = false;
  for (size_t exam = 0; exam < listed.size(); ++exam)
    spelt_twice |= listed[exam].patient != listed[numbers[exam]].patient;
  if (!spelt_twice) return;
  log.warn(
      "This run took the spellings of one patient for several patients, and keeps its splits. They may leak, so "
      "train again for figures to report.");
  for (size_t exam = 0; exam < exams.size(); ++exam) {
    exams[exam].patient = listed[exam].patient;
    exams[exam].split = listed[exam].split;
    exams[exam].fold = listed[exam].fold;
  }
}

}  // namespace

std::string format_exam_list(const Dataset& dataset) {
  std::string table = fmt::format("{}\n", fmt::join(list_columns, ","));
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const Row row = row_of(dataset, exam);
    table += fmt::format("{}\n", fmt::join(row | std::views::transform(csv_cell), ","));
  }
  return table;
}

std::vector<Exam> read_exam_list(const std::filesystem::path& file) {
  std::vector<Exam> exams;
  const std::vector<Row> rows = read_rows(file);
  std::vector<std::string_view> cells(rows.size());
  std::ranges::transform(rows, cells.begin(), [](const Row& row) { return std::string_view(row[3]); });
  for (const auto& [fold, name] : number_folds(cells)) {
    const Row& row = rows[exams.size()];
    exams.emplace_back(Exam{row[0], row[1], parse_split(row[2]).value_or(Split::unassigned), {}, fold}).fold_name =
        name;
  }
  return exams;
}

OpenDataset with_stored_patients(OpenDataset open, const std::filesystem::path& run) {
  if (!std::filesystem::exists(run / "splits.csv")) return open;
  std::map<std::string, std::string> patients;
  for (const Exam& exam : read_exam_list(run / "splits.csv")) patients[exam.id] = exam.patient;
  return [open = std::move(open), patients](DatasetRequest request, Log& log) {
    request.stored_patients = patients;
    return open(request, log);
  };
}

void match_exam_list(const std::filesystem::path& file, Dataset& dataset, Log& log) {
  restore_spellings(read_exam_list(file), dataset.manifest.exams, log);
  const std::vector<Row> before = read_rows(file);
  std::map<std::string, const Row*> unmatched;
  for (const Row& row : before) unmatched[row[0]] = &row;
  std::vector<std::string> faults;
  bool reordered = false;
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const Row row = row_of(dataset, exam);
    const auto match = unmatched.extract(row[0]);
    if (match.empty()) {
      faults.push_back(fmt::format("exam {} is new", shown(row[0])));
      continue;
    }
    reordered = reordered || match.mapped() - before.data() != static_cast<ptrdiff_t>(exam);
    for (size_t column = 1; column < list_columns.size(); ++column) {
      if (row.at(column) != match.mapped()->at(column))
        faults.push_back(fmt::format("exam {} differs in its {}", shown(row[0]), list_columns.at(column)));
    }
  }
  for (const auto& [id, row] : unmatched) faults.push_back(fmt::format("exam {} is gone", shown(id)));
  if (faults.empty() && reordered) faults.emplace_back("the exams are in another order");
  if (faults.empty()) return;
  constexpr size_t most_shown = 20;
  throw Error(fmt::format(
      "The data differs from the run's, which {} lists:\n  {}{}\nRestore it, or start a new run with another --out.",
      file.string(), fmt::join(faults | std::views::take(most_shown), "\n  "),
      faults.size() > most_shown ? fmt::format("\n  and {} more", faults.size() - most_shown) : ""));
}

}  // namespace mri
