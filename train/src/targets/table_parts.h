#pragma once

// What the tables and sentences of all targets share.

#include "train/src/targets/targets.h"

namespace mri {

Cells operator+(Cells first, const Cells& second);

/// Such as "a, b and c".
std::string listed(const Cells& items);

std::string capitalised(std::string text);
/// Such as "class 1" or "liver".
std::string class_in_words(const std::string& name);

/// A headline's target, which for Dice is a class of a mask.
std::string target_in_words(const std::string& target, const std::string& figure);
/// Of the exams that have a label, such as "tear positive" or "grade: 2".
std::string positives_in_words(const Manifest& manifest, size_t label);
/// The word that an option has in config.toml.
std::string word_for(std::string_view name, FitOptions options);

/// The first columns of a table by fold, and those of one fold's rows.
Cells fold_head(const ModelResult& model);
TableRow fold_cells(const ModelResult& model, const std::vector<Exam>& exams);

/// The exams of a table by the values of one column, or all of them.
struct Breakdown {
  struct Subset {
    std::string suffix;  ///< follows a target's name in its rows
    std::vector<int> rows;
  };
  std::string title, file_suffix;  ///< both follow those of a table
  std::vector<Subset> subsets;
  std::optional<size_t> group = {};
};

Breakdown all_rows_of(const Predictions& table);
std::vector<Breakdown> breakdowns_of(const Predictions& table);

}  // namespace mri
