#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace mri::scans {

/// The fields of a NRRD or MetaImage header as text: enough to find the data and to check them before ITK does.
struct TextHeader {
  /// Throws an Error if the header is cut short, or spreads its data over several files.
  explicit TextHeader(const std::filesystem::path& path);

  /// Empty if absent. `key` is in lower case without spaces, and so is the answer.
  [[nodiscard]] std::string field(const std::string& key) const;
  [[nodiscard]] double number(const std::string& key, double if_absent) const;
  /// A field's values, one for each axis: plain words, vectors in brackets, or texts without their quotation marks.
  [[nodiscard]] std::vector<std::string> words(const std::string& key) const;

  std::filesystem::path file;
  bool is_nrrd = false;
  std::map<std::string, std::string> fields;
  std::map<std::string, std::string> user_fields;  ///< NRRD's key:=value, as written
  int64_t lines = 0;                               ///< of the header
  std::filesystem::path data_file;
  int64_t data_start = 0;
};

}  // namespace mri::scans
