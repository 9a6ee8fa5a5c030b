#pragma once

// The file that links pseudonyms to the hospital's identifiers.

#include "volumes/src/gather/studies.h"

namespace mri {

using NamedCell = std::pair<std::string, std::string>;

std::filesystem::path key_file_of(const std::filesystem::path& manifest);

/// Gives each study its patient's pseudonym: the one in any earlier key file, or else one from the patient's first
/// study.
void name_patients(std::vector<Study>& studies, const std::filesystem::path& key_file, Log& log);

/// Only its owner may read it. Rows of an earlier one whose studies are gone are kept. `more` is by study.
void write_key_file(const std::filesystem::path& file, const std::vector<Study>& studies,
                    const std::vector<std::vector<NamedCell>>& more);

/// Whether `text` holds one of the study's identifiers.
bool holds_identifier(std::string_view text, const scans::StudyHeader& header);

/// The columns are in the order in which they first appear.
std::string as_csv(const std::vector<std::vector<NamedCell>>& rows);

}  // namespace mri
