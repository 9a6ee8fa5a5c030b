// A BIDS tree: its anatomical scans, its tables, and masks among its derivatives.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"
#include "volumes/src/layouts/layouts.h"
#include "volumes/src/scans/selector.h"

namespace mri {
namespace {

using NamedCells = std::vector<std::pair<std::string, std::string>>;

struct BidsFile {
  std::filesystem::path path;
  std::map<std::string, std::string> entities = {};  // but for the subject, the session and the run
  std::string suffix = {};
  double run = 0;

  // Such as T1w_ce-gad.
  [[nodiscard]] std::string kind() const {
    std::string name = suffix;
    for (const auto& [key, value] : entities) name += fmt::format("_{}-{}", key, value);
    return name;
  }
};

std::set<std::filesystem::path> entries_starting(const std::filesystem::path& folder, std::string_view start) {
  std::set<std::filesystem::path> found;
  std::error_code missing;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (entry.filename().string().starts_with(start)) found.insert(entry);
  }
  return found;
}

// Of each kind, the run `wanted`, or else the last.
std::map<std::string, BidsFile> scans_in(const std::filesystem::path& session, int& repeats, double wanted = -1) {
  std::map<std::string, BidsFile> files;
  for (const std::filesystem::path& path : entries_starting(session / "anat", "sub-")) {
    const std::string name = path.filename();
    if (!name.ends_with(".nii") && !name.ends_with(".nii.gz")) continue;
    BidsFile file{path};
    for (const std::string& part : scans::split(name.substr(0, name.rfind(".nii")), '_')) {
      const size_t dash = part.find('-');
      const std::string key = part.substr(0, dash), value = dash == std::string::npos ? "" : part.substr(dash + 1);
      if (value.empty()) file.suffix = key;
      if (key == "run") file.run = parse_number(value).value_or(0);
      if (!value.empty() && key != "sub" && key != "ses" && key != "run") file.entities[key] = value;
    }
    const auto [earlier, is_first] = files.emplace(file.kind(), file);
    repeats += is_first ? 0 : 1;
    if (std::pair(file.run == wanted, file.run) > std::pair(earlier->second.run == wanted, earlier->second.run))
      earlier->second = file;
  }
  return files;
}

bool is_bids_mask(const BidsFile& file) {
  return find_name({"dseg", "mask", "seg", "roi", "label", "lesion"}, file.suffix) || file.entities.contains("seg");
}

// Not what pipelines make of every scan, nor what lies in a template's space when the scans do not.
bool is_traced(BidsFile file, const std::set<std::string>& spaces_of_scans) {
  return is_bids_mask(file) && !find_name({file.entities["desc"], file.entities["label"]}, "brain") &&
         (file.entities["space"].empty() || spaces_of_scans.contains(file.entities["space"]) ||
          find_name({"orig", "individual", "T1w", "T2w", "FLAIR"}, file.entities["space"]));
}

// By the cell in the column `key`.
std::map<std::string, NamedCells> rows_by(const std::filesystem::path& file, const std::string& key,
                                          const DataOptions& options) {
  std::map<std::string, NamedCells> rows;
  if (!exists(file)) return rows;
  const Table table(file, key, {options.encoding});
  for (const CsvRow& row : table.rows()) {
    std::string name(trimmed(cell_at(row, table.find(key))));
    const char* prefix = key == "session_id" ? "ses-" : "sub-";
    if (!name.starts_with(prefix)) name.insert(0, prefix);
    if (const std::string fault = table.shape_fault(row); !fault.empty() || rows.contains(name))
      throw Error(
          fmt::format("{} {}", table.where(row), fault.empty() ? "repeats an earlier row's " + key + '.' : fault));
    NamedCells& cells = rows[name];
    for (size_t column = 0; column < table.columns().size(); ++column) {
      if (!find_name({key, "id", "patient"}, table.columns()[column]))
        cells.emplace_back(table.columns()[column], cell_at(row, column));
    }
  }
  return rows;
}

}  // namespace

bool is_bids_layout(const std::filesystem::path& folder) {
  return exists(folder / "dataset_description.json") && !entries_starting(folder, "sub-").empty();
}

Table table_of_bids(const std::filesystem::path& folder, const DataOptions& options, Log& log) {
  auto participants = rows_by(folder / "participants.tsv", "participant_id", options);
  std::set<std::filesystem::path> mask_roots = entries_starting(folder / "derivatives", "");
  mask_roots.insert({folder, folder / "derivatives"});
  std::vector<NamedCells> rows;
  std::map<std::string, int> series;
  std::set<std::string> mask_kinds;
  int repeats = 0, unused = 0;
  for (const std::filesystem::path& subject : entries_starting(folder, "sub-")) {
    const std::string patient = subject.filename();
    auto visits = rows_by(subject / (patient + "_sessions.tsv"), "session_id", options);
    std::set<std::filesystem::path> sessions = entries_starting(subject, "ses-");
    sessions.insert(subject);
    for (const std::filesystem::path& session : sessions) {
      NamedCells row = {{"id", session == subject ? patient : patient + '_' + session.filename().string()},
                        {"patient", patient}};
      std::set<std::string> spaces;
      for (auto& [kind, file] : scans_in(session, unused)) {
        if (!is_bids_mask(file)) spaces.insert(file.entities["space"]);
      }
      std::optional<BidsFile> mask;
      for (const std::filesystem::path& root : mask_roots) {
        for (const auto& [kind, file] : scans_in(root / session.lexically_relative(folder), unused)) {
          if (!is_traced(file, spaces)) continue;
          mask_kinds.insert((root.lexically_relative(folder) / kind).lexically_normal());
          mask = file;
        }
      }
      for (const auto& [kind, file] : scans_in(session, repeats, mask && mask->run > 0 ? mask->run : -1)) {
        if (is_bids_mask(file) || kind.find("part-phase") != std::string::npos || file.suffix == "defacemask") continue;
        row.emplace_back("path_" + kind, file.path.lexically_relative(folder));
        ++series[kind];
      }
      if (row.size() == 2) continue;
      if (mask) row.emplace_back("mask", mask->path.lexically_relative(folder));
      std::ranges::copy(participants[patient], std::back_inserter(row));
      std::ranges::copy(visits[session.filename()], std::back_inserter(row));
      rows.push_back(std::move(row));
    }
  }
  if (rows.empty())
    throw Error(
        fmt::format("{} has no NIfTI file under sub-*/anat. For other scans, write a manifest.", folder.string()));
  if (mask_kinds.size() > 1 && options.has_masks())
    throw Error(fmt::format("{} has several kinds of masks: {}. Keep one, or write a manifest.", folder.string(),
                            fmt::join(mask_kinds, ", ")));
  if (repeats > 0)
    log.note(fmt::format("Of several runs, the one with a mask is taken, or else the last. Others: {}.", repeats));
  // The commonest comes first, since with masks the others are laid on its grid.
  const std::string first =
      "path_" + std::ranges::max_element(series, {}, &std::pair<const std::string, int>::second)->first;
  rows.front().emplace(rows.front().begin() + 2, first, "");
  return {folder / "participants.tsv", rows};
}

}  // namespace mri
