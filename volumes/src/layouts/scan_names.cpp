#include "volumes/src/layouts/scan_names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/pictures.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

std::string without_extensions(fs::path name) {
  constexpr std::array known{".gz",    ".nii", ".npy", ".npz", ".nrrd", ".nhdr", ".mha", ".mhd",  ".hdr", ".dcm",
                             ".dicom", ".ima", ".zip", ".mgz", ".mgh",  ".png",  ".tif", ".tiff", ".jpg", ".jpeg"};
  while (std::ranges::count(known, scans::lower_case(name.extension())) > 0) name.replace_extension();
  return name;
}

// From the scan's own name upwards.
std::vector<std::string> names_on(const fs::path& scan) {
  const fs::path whole = absolute(scan).lexically_normal();
  std::vector<std::string> names;
  for (const fs::path& part : whole.relative_path()) {
    if (!part.empty()) names.insert(names.begin(), without_extensions(part));
  }
  return names.empty() ? std::vector<std::string>{"scan"} : names;
}

using NamesByPath = std::map<fs::path, std::vector<std::string>>;

void keep_telling_names(NamesByPath& by_path) {
  std::set<std::string> own;
  for (const auto& [path, names] : by_path) {
    // The name of an array in a .npz says what it is, and not whose.
    if (scans::lower_case(path.parent_path().extension()) != ".npz") own.insert(names.front());
  }
  for (auto& [path, names] : by_path) {
    if (own.size() == by_path.size()) names.resize(1);
    if (own.empty() && by_path.size() == 1) names = {names.at(1)};
  }
  const auto all_share = [&](const auto& name_of) {
    return std::ranges::all_of(by_path, [&](const auto& entry) {
      return entry.second.size() > 1 && name_of(entry.second) == name_of(by_path.begin()->second);
    });
  };
  while (all_share([](const std::vector<std::string>& names) { return names.back(); })) {
    for (auto& [path, names] : by_path) names.pop_back();
  }
  while (all_share([](const std::vector<std::string>& names) { return names.front(); })) {
    for (auto& [path, names] : by_path) names.erase(names.begin());
  }
}

}  // namespace

fs::path common_path(const std::vector<fs::path>& paths) {
  fs::path common = paths.at(0);
  for (const fs::path& path : paths) {
    while (std::ranges::mismatch(common, path).in1 != common.end()) common = common.parent_path();
  }
  return common;
}

bool is_dicom(const StackInfo& stack) { return stack.grid.slice_axis == 2; }

fs::path home_of(const StackInfo& stack) {
  return is_dicom(stack) || scans::is_picture(stack.files.at(0)) ? common_path(stack.files) : stack.files.at(0);
}

std::vector<std::string> ids_from_paths(const std::vector<fs::path>& scans) {
  NamesByPath by_path;
  for (const fs::path& scan : scans) by_path.try_emplace(scan, names_on(scan));
  if (by_path.empty()) return {};
  keep_telling_names(by_path);
  std::vector<std::string> ids;
  std::map<std::string, int> uses;
  for (const fs::path& scan : scans) {
    const std::vector<std::string>& names = by_path[scan];
    ++uses[ids.emplace_back(fmt::to_string(fmt::join(names.rbegin(), names.rend(), "_")))];
  }
  std::map<std::string, int> numbered;
  for (std::string& id : ids) {
    const std::string shared = id;
    while (uses.at(shared) > 1 && uses.contains(id)) id = fmt::format("{}_{}", shared, ++numbered[shared]);
  }
  return ids;
}

}  // namespace mri
