#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/layouts.h"
#include "volumes/src/layouts/selection.h"
#include "volumes/src/layouts/zeros.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::array all_splits{Split::train, Split::valid, Split::test};

// Hidden files, such as the "._0000.npy" that macOS leaves in archives, are left out.
std::vector<fs::path> children(const fs::path& folder) {
  std::vector<fs::path> paths;
  if (!is_directory(folder)) return paths;
  for (const fs::directory_entry& child : fs::directory_iterator(folder)) {
    if (!child.path().filename().string().starts_with('.')) paths.push_back(child.path());
  }
  return paths;
}

bool is_npy(const fs::path& file) { return file.extension() == ".npy"; }

// What one split has on disk.
struct Part {
  Split split;
  fs::path folder;
  std::map<std::string, fs::path> label_files = {};       // by label
  std::map<std::string, std::set<std::string>> ids = {};  // by plane
};

std::vector<Part> find_parts(const fs::path& root) {
  std::vector<Part> parts;
  for (const Split split : all_splits) {
    Part part{split, root / name_of(split)};
    const std::string prefix = fmt::format("{}_", name_of(split));
    for (const fs::path& file : children(root)) {
      const std::string key = name_key(file.filename().string());
      if (!key.starts_with(prefix) || !key.ends_with(".csv")) continue;
      const std::string label = key.substr(prefix.size(), key.size() - prefix.size() - 4);
      if (const auto [other, fresh] = part.label_files.emplace(label, file); !fresh) {
        throw Error(fmt::format("{} and {} give the same label. Remove one.", other->second.string(), file.string()));
      }
    }
    for (const fs::path& plane : children(part.folder)) {
      for (const fs::path& file : children(plane)) {
        if (is_npy(file)) part.ids[plane.filename().string()].insert(file.stem().string());
      }
    }
    if (!part.label_files.empty() || !part.ids.empty()) parts.push_back(std::move(part));
  }
  return parts;
}

// These files have no header, but some have gained one, or a title.
std::vector<CsvRow> read_label_file(const fs::path& file, const DataOptions& options, Log& log) {
  auto [rows, warnings, from_workbook] =
      read_table_rows(file, {options.encoding, options.sheet}, [&](const CsvRow& row) {
        const std::optional<float> label = parse_label(cell_at(row, 1), options);
        return is_digits(trimmed(row.cells[0])) || (label && !std::isnan(*label));
      });
  for (const std::string& warning : warnings) log.warn(warning);
  if (rows.empty()) throw Error(fmt::format("{} has no row of an id and a label, such as 0000,1.", file.string()));
  if (rows[0].number > 1) {
    log.note(fmt::format("{}: labels start in row {}; what is above is taken as a heading.", file.filename().string(),
                         rows[0].number));
  }
  return std::move(rows);
}

class MrnetReader {
 public:
  MrnetReader(const fs::path& root, const DatasetRequest& request, Log& log)
      : root_(root), request_(request), log_(log), parts_(find_parts(root)) {
    choose_names();
  }

  Roster read() && {
    for (const Part& part : parts_) read_part(part);
    zeros_.tell(log_);
    return std::move(roster_);
  }

 private:
  using Entries = std::map<std::string, RosterEntry>;

  [[nodiscard]] bool fit() const { return request_.purpose == Purpose::fit; }

  void choose_names() {
    std::set<std::string> label_set;
    std::set<std::string> plane_set;
    for (const Part& part : parts_) {
      for (const auto& [label, file] : part.label_files) label_set.insert(label);
      for (const auto& [plane, ids] : part.ids) plane_set.insert(plane);
    }
    const std::vector<std::string> labels(label_set.begin(), label_set.end());
    const std::vector<std::string> planes(plane_set.begin(), plane_set.end());
    roster_.labels = request_.data.labels.empty() ? labels : request_.data.labels;
    roster_.series = request_.data.series.empty() ? planes : request_.data.series;
    for (const std::string& label : roster_.labels) {
      if (!fit() || find_name(labels, label)) continue;
      throw Error(fmt::format("{} has no label {} (no train-{}.csv). It has: {}.", root_.string(), shown(label), label,
                              labels.empty() ? "none" : fmt::to_string(fmt::join(labels, ", "))));
    }
    const bool any_name =
        !fit() && planes.size() == 1 && roster_.series.size() == 1 && roster_.series[0] == lone_series;
    const Selection selection(request_.data.select);
    for (const std::string& series : roster_.series) {
      const std::optional<size_t> plane = any_name ? 0 : find_name(planes, series);
      if (!plane) {
        throw Error(
            fmt::format("{} has no series {}. It has: {}.", root_.string(), shown(series), fmt::join(planes, ", ")));
      }
      planes_.push_back(planes[*plane]);
      selectors_.push_back(selection.of(series));
    }
  }

  [[nodiscard]] RosterEntry blank_entry(const Part& part, const std::string& id) const {
    RosterEntry entry{{id, id, part.split, std::vector<float>(roster_.labels.size(), NAN)}};
    for (size_t series = 0; series < planes_.size(); ++series) {
      entry.scans.push_back({part.folder / planes_[series] / (id + ".npy"), selectors_[series]});
    }
    return entry;
  }

  void read_labels(const Part& part, const fs::path& file, size_t label, const std::set<std::string>& on_disk,
                   Entries& entries) {
    std::map<std::string, int> row_of;
    for (const CsvRow& row : read_label_file(file, request_.data, log_)) {
      RosterEntry line{{std::string(trimmed(row.cells[0])), "", part.split, {}},
                       fmt::format("{}, row {}", file.filename().string(), row.number)};
      const std::string id =
          zeros_.restore(line.exam.id, [&](const std::string& name) { return on_disk.contains(name); }, line);
      line.exam.id = id;
      // A third cell of digits may be the rest of a decimal comma, or a second label.
      if (row.cells.size() < 2 || is_digits(cell_at(row, 2))) {
        line.report(Problem::Kind::table, fmt::format("has {} cells. Give an id and one label.", row.cells.size()));
      }
      if (const auto [first, fresh] = row_of.emplace(id, row.number); !fresh) {
        line.report(Problem::Kind::table,
                    fmt::format("has the same id as row {}. Give each exam one row.", first->second));
      }
      const float value = read_label(cell_at(row, 1), roster_.labels[label], request_.data, line);

      RosterEntry& entry = entries.contains(id) ? entries[id] : entries[id] = blank_entry(part, id);
      if (entry.where.empty()) entry.where = line.where;
      entry.exam.labels[label] = value;
      std::ranges::move(line.problems, std::back_inserter(entry.problems));
    }
    const auto unlisted = [&](const std::string& id) { return !row_of.contains(id); };
    if (const auto count = std::ranges::count_if(on_disk, unlisted); count > 0) {
      log_.warn(fmt::format("{} has no row for {} of the exams in {}, such as {}.", file.filename().string(), count,
                            part.folder.string(), *std::ranges::find_if(on_disk, unlisted)));
    }
  }

  void read_part(const Part& part) {
    std::set<std::string> on_disk;
    for (const std::string& plane : planes_) {
      if (const auto found = part.ids.find(plane); found != part.ids.end()) {
        on_disk.insert(found->second.begin(), found->second.end());
      }
    }
    Entries entries;
    for (size_t label = 0; label < roster_.labels.size(); ++label) {
      const auto file = part.label_files.find(name_key(roster_.labels[label]));
      if (file != part.label_files.end()) {
        read_labels(part, file->second, label, on_disk, entries);
      } else if (fit() && part.split != Split::test) {
        throw Error(fmt::format("{} has no {}-{}.csv. Add it, or choose other labels with --task.", root_.string(),
                                name_of(part.split), roster_.labels[label]));
      }
    }
    // Scans without a label can be scored, but not learnt from.
    if (!fit() || entries.empty()) {
      for (const std::string& id : on_disk) {
        if (!entries.contains(id)) (entries[id] = blank_entry(part, id)).where = part.folder.string();
      }
    }
    for (auto& [id, entry] : entries) roster_.entries.push_back(std::move(entry));
  }

  const fs::path& root_;
  const DatasetRequest& request_;
  Log& log_;
  std::vector<Part> parts_;
  std::vector<std::string> planes_;  // the folder of each series
  std::vector<Selector> selectors_;
  Roster roster_;
  ZeroRestorer zeros_;
};

}  // namespace

bool is_mrnet_layout(const fs::path& folder) {
  return std::ranges::any_of(all_splits, [&](Split split) {
    return std::ranges::any_of(children(folder / name_of(split)),
                               [](const fs::path& plane) { return std::ranges::any_of(children(plane), is_npy); });
  });
}

Roster read_mrnet(const fs::path& folder, const DatasetRequest& request, Log& log) {
  return MrnetReader(folder, request, log).read();
}

}  // namespace mri
