#pragma once

#include <optional>
#include <set>

#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/layouts/targets.h"
#include "volumes/internal/tables/table.h"

namespace mri {

struct LabelColumn {
  Target target;
  std::optional<size_t> column;  ///< nothing: the table lacks this label
  DataOptions codes;             ///< as options_for_column() gives them
};

/// A cell as a class is called in results.
std::string class_name(std::string_view cell);
/// 2 and 2.0 are one class, as are Mild and mild.
std::u32string class_key(std::string_view cell);
std::optional<size_t> find_class(const std::vector<std::string>& classes, std::string_view cell);

/// Empty for a binary column, and for one with a few stray values, which are then errors.
std::string why_not_a_label(const Table& table, size_t column, const DataOptions& options);

/// Throws if the column holds a 1 beside numbers of --positive, and no option says on which side it is.
void check_grade_one(const Table& table, size_t column, const DataOptions& options);

/// The labels asked for, or else every binary column that is not `reserved`.
std::vector<LabelColumn> choose_labels(const Table& table, const std::set<size_t>& reserved,
                                       const DatasetRequest& request, Log& log);

/// Refuses columns of --by that a table of predictions could not hold beside its own.
void check_groups(const std::vector<std::string>& groups, const std::vector<Target>& targets);

/// A cell that is no label gives NaN and a problem of `entry`.
float read_label(std::string_view cell, std::string_view label, const DataOptions& options, RosterEntry& entry);
/// Likewise, with a value for each of the target's labels.
std::vector<float> read_target(std::string_view cell, const Target& target, const DataOptions& options,
                               RosterEntry& entry);

}  // namespace mri
