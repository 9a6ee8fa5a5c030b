#include "train/src/statistics/blocks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace mri {
namespace {

// More folds than this are left out together, in so many blocks, which bounds the time that leave-one-out takes.
constexpr size_t most_blocks = 50;

// Deals parts of a table out in turn.
std::vector<Block> dealt_out(std::ranges::sized_range auto&& parts, size_t most) {
  std::vector<Block> blocks(std::min<size_t>(parts.size(), most));
  size_t number = 0;
  for (const std::vector<int>& rows : parts) {
    for (size_t block = 0; block < blocks.size(); ++block) {
      std::vector<int>& side = block == number % most ? blocks[block].inside : blocks[block].outside;
      side.insert(side.end(), rows.begin(), rows.end());
    }
    ++number;
  }
  return blocks;
}

}  // namespace

std::vector<int> every_row(const Predictions& table) {
  std::vector<int> rows(table.exams.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::map<std::optional<int>, std::vector<int>> rows_by_fold(const Predictions& table) {
  std::map<std::optional<int>, std::vector<int>> rows;
  for (const int row : every_row(table)) rows[table.exams[row].fold].push_back(row);
  return rows;
}

std::vector<Block> blocks_of_folds(const Predictions& table) {
  const auto folds = rows_by_fold(table);
  return dealt_out(std::views::values(folds), most_blocks);
}

// Unlike mixes would bias figures down: a block with many of a class leaves the others few, and is called otherwise.
std::vector<Block> blocks_of_patients(const Predictions& table, const std::vector<int>& patients,
                                      const TargetLabels& target) {
  std::map<int, std::vector<int>> rows_of;
  for (const int row : every_row(table)) rows_of[patients[row]].push_back(row);
  // By their mean class, their exams whose class is known, and their first id.
  std::multimap<std::tuple<double, double, std::string_view>, std::vector<int>> lined_up;
  for (const auto& [patient, rows] : rows_of) {
    double sum = 0, known = 0;
    std::string_view first = table.exams[rows[0]].id;
    for (const int row : rows) {
      const Exam& exam = table.exams[row];
      first = std::min<std::string_view>(first, exam.id);
      if (std::isnan(exam.labels[target[0]])) continue;
      ++known;
      for (size_t k = 0; k < target.size(); ++k) sum += static_cast<double>(k + 1) * exam.labels[target[k]];
    }
    lined_up.emplace(std::tuple(known > 0 ? sum / known : -1, known, first), rows);
  }
  return dealt_out(std::views::values(lined_up), patient_block_count);
}

}  // namespace mri
