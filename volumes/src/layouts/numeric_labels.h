#pragma once

// Columns of numbers that are named as labels.

#include "mri/base/log.h"
#include "mri/volumes/manifest.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// Its numbers, from the lowest up. Throws if it holds words, whose order only --classes can give.
std::vector<std::string> find_grades(const Table& table, size_t column, const DataOptions& options);

/// Warns if the column's numbers would be taken for classes or soft labels, and throws if they can be neither.
void question_numbers(const Table& table, size_t column, const DataOptions& options, Log& log);

}  // namespace mri
