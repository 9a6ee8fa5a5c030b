#pragma once

#include "volumes/internal/layouts/roster.h"

// The layouts that read_roster() chooses among.

namespace mri {

Roster read_manifest(const std::filesystem::path& file, const DatasetRequest& asked, Log& log);

bool is_mrnet_layout(const std::filesystem::path& folder);
Roster read_mrnet(const std::filesystem::path& folder, const DatasetRequest& request, Log& log);

/// A scan's name without its extensions.
std::string id_from_path(const std::filesystem::path& scan);

}  // namespace mri
