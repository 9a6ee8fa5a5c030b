#pragma once

// A model's card: what it takes, what it gives, on what it was trained, and how well it did.

#include "train/src/pages/tables.h"

namespace mri {

/// Of an export's metadata: its record, as JSON.
inline constexpr const char* record_key = "record";

/// What only a run's folder knows, and names no exam: its counts, headline figures and caveats, and in an export its
/// methods. Empty for weights that come with neither.
Json record_of(const std::filesystem::path& run);

Json card_of(const std::filesystem::path& run);
std::string format_card(const Json& card);

}  // namespace mri
