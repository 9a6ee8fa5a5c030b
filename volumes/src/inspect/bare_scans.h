#pragma once

#include "volumes/internal/layouts/roster.h"

namespace mri {

/// The stacks of a folder that has no table, each as an exam without labels. Ids come from the names of their files
/// and folders, by which users join their labels.
struct BareScans {
  Roster roster = {};
  std::vector<std::string> descriptions = {};  ///< by exam
  std::vector<std::string> problems = {};      ///< files that belong to no stack
  std::vector<std::string> notes = {};
};

BareScans find_bare_scans(const std::filesystem::path& root, const DatasetRequest& request, Log& log);

/// A manifest with a row for each stack and an empty column `label`. Never replaces a file.
void write_manifest_to_fill_in(const std::filesystem::path& file, const BareScans& scans);

}  // namespace mri
