#pragma once

#include <optional>
#include <set>

#include "volumes/src/layouts/roster.h"
#include "volumes/src/tables/table.h"

namespace mri {

struct LabelColumn {
  std::string name;
  std::optional<size_t> column;  ///< nothing: the table lacks this label
};

/// The labels asked for, or else every binary column that is not `reserved`.
std::vector<LabelColumn> choose_labels(const Table& table, const std::set<size_t>& reserved,
                                       const DatasetRequest& request, Log& log);

/// A cell that is no label gives NaN and a problem of `entry`.
float read_label(std::string_view cell, std::string_view label, const DataOptions& options, RosterEntry& entry);

}  // namespace mri
