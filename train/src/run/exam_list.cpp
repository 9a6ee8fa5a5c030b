#include "train/src/run/exam_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "mri/volumes/error.h"
#include "volumes/src/support/hash.h"
#include "volumes/src/tables/cells.h"
#include "volumes/src/tables/table.h"

namespace mri {
namespace {

constexpr std::array<std::string_view, 6> columns = {"id", "patient", "split", "fold", "labels", "scans"};
using Row = std::array<std::string, columns.size()>;

// With a letter in front, or a spreadsheet could take it for a number.
std::string fingerprint(std::string_view text) { return fmt::format("x{:016x}", hash_of(text)); }

Row row_of(const Dataset& dataset, size_t index) {
  const Exam& exam = dataset.manifest.exams[index];
  std::string scans;
  for (const CachedStack& stack : dataset.stacks[index]) scans += fmt::format("{} ", stack.fingerprint);
  const uint64_t mask = dataset.masks.empty() ? 0 : dataset.masks[index].fingerprint;
  return {exam.id,
          exam.patient,
          std::string(name_of(exam.split)),
          exam.fold ? std::to_string(*exam.fold) : "",
          fingerprint(fmt::format("{} {}", exam.labels, mask)),
          fingerprint(scans)};
}

std::vector<Row> read_rows(const std::filesystem::path& file) {
  const Table table(file, "id");
  std::vector<Row> rows(table.rows().size());
  for (size_t column = 0; column < columns.size(); ++column) {
    const size_t place = table.require(columns.at(column), "a run writes it");
    for (size_t row = 0; row < rows.size(); ++row) rows[row].at(column) = cell_at(table.rows()[row], place);
  }
  return rows;
}

}  // namespace

std::string format_exam_list(const Dataset& dataset) {
  std::string table = fmt::format("{}\n", fmt::join(columns, ","));
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const Row row = row_of(dataset, exam);
    table += fmt::format("{}\n", fmt::join(row | std::views::transform(csv_cell), ","));
  }
  return table;
}

void check_same_exams(const std::filesystem::path& file, const Dataset& dataset) {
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
    for (size_t column = 1; column < columns.size(); ++column) {
      if (row.at(column) != match.mapped()->at(column))
        faults.push_back(fmt::format("exam {} differs in its {}", shown(row[0]), columns.at(column)));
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

std::vector<std::string> caveats_of_reuse(const std::filesystem::path& file, const Dataset& dataset) {
  std::map<std::string, std::string> split_of;
  std::set<std::string> patients;
  for (const Row& row : read_rows(file)) {
    split_of[row[5]] = row[2];
    if (row[1] != row[0] && row[2] != name_of(Split::test)) patients.insert(row[1]);
  }
  std::map<std::string, int> counts;
  int of_known_patients = 0;
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const Row row = row_of(dataset, exam);
    if (const auto found = split_of.find(row[5]); found != split_of.end()) {
      ++counts[found->second];
    } else if (patients.contains(row[1])) {
      ++of_known_patients;
    }
  }
  std::vector<std::string> caveats;
  if (counts["train"] > 0)
    caveats.push_back(fmt::format(
        "The run trained on {} of these exams, so figures from them are too good. Choose others with --split.",
        counts["train"]));
  if (counts["valid"] > 0) {
    caveats.push_back(fmt::format(
        "{} of these exams were the run's validation exams, which chose its best epoch, calibration and thresholds.",
        counts["valid"]));
  }
  if (of_known_patients > 0) {
    caveats.push_back(fmt::format("{} of these exams are new, but name a patient that the run trained or validated on.",
                                  of_known_patients));
  }
  return caveats;
}

}  // namespace mri
