#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace mri::scans {

/// The fields of a NRRD or MetaImage header as text: enough to find the data and to check them before ITK does.
struct TextHeader {
  /// Throws an Error if the header is cut short, or spreads its data over several files.
  explicit TextHeader(const std::filesystem::path& path);

  /// Empty if absent. `key` is in lower case without spaces, and so is the answer.
  [[nodiscard]] std::string field(const std::string& key) const;
  [[nodiscard]] double number(const std::string& key, double if_absent) const;

  std::filesystem::path file;
  bool is_nrrd = false;
  std::map<std::string, std::string> fields;
  std::filesystem::path data_file;
  int64_t data_start = 0;
};

}  // namespace mri::scans
