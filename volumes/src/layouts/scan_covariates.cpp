#include "volumes/src/layouts/scan_covariates.h"

#include <fmt/format.h>

#include "mri/base/error.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/scan_names.h"
#include "volumes/src/scans/study_header.h"

namespace mri {
namespace {

std::map<std::string, std::string> cells_in_header(const RosterEntry& entry, Listing& listing) {
  std::map<std::string, std::string> cells;
  for (const ScanRef& scan : entry.scans) {
    if (scan.path.empty()) continue;
    if (listing.path != scan.path) listing = list_stacks(scan.path);
    const auto stack = std::ranges::find_if(
        listing.stacks, [&](const StackInfo& own) { return is_dicom(own) && scan.selector.matches(own); });
    if (stack == listing.stacks.end()) continue;
    size_t column = 0;
    for (const std::string& cell : scans::header_cells(scans::read_study_header(*stack), *stack))
      cells[scans::header_columns.at(column++)] = cell;
    break;
  }
  std::erase_if(cells, [](const auto& named) { return named.second.empty(); });
  return cells;
}

}  // namespace

void take_covariates_of_scans(Roster& roster, const DataOptions& options) {
  std::map<std::string, std::string> given;
  for (const std::string& word : options.covariate_values) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || !find_name(options.covariates, word.substr(0, equals)))
      throw Error(
          fmt::format("--covariate-values takes NAME=VALUE for a covariate of the model, not {}.", shown(word)));
    given[name_key(word.substr(0, equals))] = word.substr(equals + 1);
  }
  if (!given.empty() && roster.entries.size() > 1)
    throw Error("--covariate-values is for one exam. Give several a table.");
  roster.covariates = declared_covariates(options);
  Listing listing;
  for (RosterEntry& entry : roster.entries) {
    std::map<std::string, std::string> cells = given;
    if (given.size() < options.covariates.size()) cells.merge(cells_in_header(entry, listing));
    for (const std::string& name : options.covariates) {
      if (!cells.contains(name_key(name)))
        entry.report(
            Problem::Kind::table,
            fmt::format("has no {0} in its headers. Give a manifest with that column, or --covariate-values {0}=VALUE.",
                        name));
      entry.covariate_cells.push_back(cells[name_key(name)]);
    }
  }
}

}  // namespace mri
