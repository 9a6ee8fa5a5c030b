#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mri/volumes/manifest.h"

namespace mri {

/// Without the spaces, non-breaking ones included, at either end.
std::string_view trimmed(std::string_view text);
/// What names are compared by: lower case, with each run of spaces, underscores and hyphens between words as one
/// underscore. Any other hyphen is a sign, as in -1, HER2- and --, and stays.
std::string name_key(std::string_view name);
/// Likewise with signs as underscores, which is how runs of version 1 may have stored a name.
std::string signless_key(std::string_view name);
/// The place of the first of `names` with the same key as `name`.
std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name);
/// In quotation marks for a message, with control characters escaped and the end of a long text left out.
std::string shown(std::string_view text);

bool is_utf8(std::string_view text);
bool is_digits(std::string_view text);
/// 7 for 0007, as a spreadsheet saves it. Any other text stays.
std::string_view without_zeros(std::string_view id);
/// Empty, NA, and their like.
bool is_unknown(std::string_view cell);
/// Whether a cell is one of these words, or the same number as one.
bool is_listed(std::string_view cell, const std::vector<std::string>& words);

/// No outcome or covariate reaches this, so that their squares fit a float.
inline constexpr double largest_number = 1e15;

/// A finite number, with a decimal point or comma.
std::optional<double> parse_number(std::string_view cell);
/// 1, 0, or NaN for unknown. Nothing for any other text.
std::optional<float> parse_label(std::string_view cell, const DataOptions& options);
/// `unassigned` for unknown. Nothing for any other text.
std::optional<Split> parse_split(std::string_view cell);
std::string_view name_of(Split split);

}  // namespace mri
