#include "volumes/src/scans/text_header.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace {

constexpr int64_t max_header_bytes = 1 << 20;
// MetaIO copies keys and most values into buffers of 255 bytes.
constexpr size_t max_meta_key = 254;

std::string squeezed(std::string_view text) {
  std::string word = lower_case(std::string(text));
  std::erase_if(word, [](char letter) { return letter == ' ' || letter == '\t'; });
  return word;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") - first + 1);
}

}  // namespace

TextHeader::TextHeader(const std::filesystem::path& path) : file(path), data_file(path) {
  const std::string extension = lower_case(file.extension());
  is_nrrd = extension == ".nrrd" || extension == ".nhdr";
  const std::string data_key = is_nrrd ? "datafile" : "elementdatafile";
  const std::string text = ByteStream(file).read_up_to(max_header_bytes);
  bool ended = false;
  while (!ended && data_start < std::ssize(text)) {
    const size_t end = std::min(text.find('\n', data_start), text.size());
    const std::string_view line = trimmed(std::string_view(text).substr(data_start, end - data_start));
    data_start = static_cast<int64_t>(end) + 1;
    ++lines;
    ended = is_nrrd && line.empty();
    const size_t separator = line.find(is_nrrd ? ':' : '=');
    if (!is_nrrd && std::min(separator, line.size()) > max_meta_key) refuse_damaged(file, "its header is not text");
    if (separator == std::string_view::npos || line.starts_with('#')) continue;
    if (line.substr(separator, 2) == ":=") {
      user_fields[std::string(line.substr(0, separator))] = line.substr(separator + 2);
      continue;
    }
    const std::string key = squeezed(line.substr(0, separator));
    fields[key] = trimmed(line.substr(separator + 1));
    ended = !is_nrrd && key == data_key;
  }

  const std::string name = fields[data_key];
  // MetaIO takes any other spelling for the name of a file.
  const bool attached = is_nrrd ? name.empty() : name == "LOCAL" || name == "Local" || name == "local";
  if (attached ? !ended : name.empty()) refuse_truncated(file, "its header has no end");
  if (attached) return;
  if ((name.starts_with("LIST") && (!is_nrrd || name.size() == 4 || name[4] == ' ')) ||
      name.find('%') != std::string::npos) {
    refuse(file, "keeps its voxels in a list of files. Save it as one file.");
  }
  data_file = file.parent_path() / name;
  data_start = 0;
}

std::string TextHeader::field(const std::string& key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? "" : squeezed(found->second);
}

std::vector<std::string> TextHeader::words(const std::string& key) const {
  std::vector<std::string> found;
  std::string_view rest = fields.contains(key) ? std::string_view(fields.at(key)) : "";
  for (; !rest.empty(); rest = trimmed(rest)) {
    const char* last = rest.front() == '(' ? ")" : rest.front() == '"' ? "\"" : " \t";
    const std::string_view word = rest.substr(0, std::min(rest.find_first_of(last, 1), rest.size() - 1) + 1);
    found.push_back(squeezed(word));
    std::erase(found.back(), '"');
    rest.remove_prefix(word.size());
  }
  return found;
}

double TextHeader::number(const std::string& key, double if_absent) const {
  const std::string text = field(key);
  if (text.empty()) return if_absent;
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || !(std::abs(value) < 1e15))
    refuse_damaged(file, fmt::format("its {} is no number", key));
  return value;
}

}  // namespace mri::scans
