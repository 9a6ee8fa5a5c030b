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
};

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
