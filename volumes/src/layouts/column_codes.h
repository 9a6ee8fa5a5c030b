#pragma once

// Which column --positive, --negative and --unknown speak of.

#include "mri/volumes/manifest.h"
#include "volumes/internal/tables/table.h"

namespace mri {

/// The options with just those words of the three that are for `column`. A word such as "status:2" and those after it
/// are for that column alone, and words before any such for all.
DataOptions options_for_column(const Table& table, std::string_view column, DataOptions options);

/// Whether one of `words` is for this column alone.
bool names_column(const std::vector<std::string>& words, std::string_view column);

/// Whether its name suggests that a 1 means no event, as CNSR does.
bool is_named_for_censoring(std::string_view column);

/// Throws if an --unknown 0 for all columns would take the zeros from one of `targets` as well as from a covariate.
void refuse_shared_zero(const Table& table, const std::vector<std::string>& targets, const DataOptions& options);

/// Where a run has labels and events, the codes of one must not turn the other's 0 and 1 round. This gives the options
/// with each word of --positive and --negative behind the columns that need it, and throws if there is no telling.
DataOptions with_codes_assigned(const Table& table, const std::vector<std::string>& events, DataOptions options);

}  // namespace mri
