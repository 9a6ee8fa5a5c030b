#pragma once

#include "volumes/internal/layouts/roster.h"

// The layouts that read_roster() chooses among.
#include "volumes/internal/tables/table.h"

namespace mri {

Roster read_manifest(const std::filesystem::path& file, const DatasetRequest& request, Log& log);

bool is_mrnet_layout(const std::filesystem::path& folder);
Roster read_mrnet(const std::filesystem::path& folder, const DatasetRequest& request, Log& log);

/// A scan's name without its extensions.
std::string id_from_path(const std::filesystem::path& scan);

/// The same for a table that is at hand.
Roster read_manifest(Table table, const DatasetRequest& asked, Log& log);

/// An nnU-Net raw folder or a task of the Medical Segmentation Decathlon.
bool is_decathlon_layout(const std::filesystem::path& folder);
/// As a manifest. `options` get the value that nnU-Net ignores.
Table table_of_decathlon(const std::filesystem::path& folder, DataOptions& options);

bool is_bids_layout(const std::filesystem::path& folder);
/// As a manifest, with a row for each session.
Table table_of_bids(const std::filesystem::path& folder, const DataOptions& options, Log& log);

}  // namespace mri
