#include "mri/volumes/gather.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>
#include <regex>
#include <set>

#include "base/internal/files.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/gather/key_file.h"
#include "volumes/src/gather/slots.h"
#include "volumes/src/layouts/label_table.h"
#include "volumes/src/layouts/scan_names.h"
#include "volumes/src/tables/dates.h"

namespace mri {
namespace {

using Rows = std::vector<std::vector<NamedCell>>;

Rows rows_of_studies(const std::vector<Study>& studies, const std::vector<Slot>& slots, const Listing& listing,
                     const std::filesystem::path& out, Log& log) {
  const StackPins pins(listing);
  const std::filesystem::path folder = weakly_canonical(absolute(out).parent_path());
  Rows rows;
  std::set<std::string> telling;
  for (const Study& study : studies) {
    std::vector<NamedCell>& row =
        rows.emplace_back(std::vector<NamedCell>{{"id", study.id}, {"patient", study.patient}});
    for (const auto& [name, rule] : slots) {
      const StackInfo* stack = study.slots.contains(name) ? study.slots.at(name) : nullptr;
      const std::string path = stack == nullptr ? "" : home_of(*stack).lexically_proximate(folder);
      row.emplace_back("path_" + name, path);
      row.emplace_back("select_" + name,
                       stack == nullptr ? "" : fmt::format("{} # {}", pins.of(*stack).text(), rule.text()));
      if (holds_identifier(path, study.header)) telling.insert(study.id);
    }
    size_t column = 0;
    for (const std::string& cell : scans::header_cells(study.header, *study.slots.begin()->second))
      row.emplace_back(scans::header_columns.at(column++), cell);
  }
  if (!telling.empty()) {
    log.warn(
        fmt::format("The names of folders or files hold an identifier for {} studies, such as {}. So do the paths in "
                    "{}, and messages that name them. "
                    "Rename them and gather again before you share it.",
                    telling.size(), *telling.begin(), out.string()));
  }
  return rows;
}

bool would_identify(const Table& table, size_t column, const std::vector<Study>& studies,
                    const std::vector<const CsvRow*>& matched) {
  const std::string name = name_key(table.columns()[column]);
  if (name == "id" || name == "patient" || name.ends_with("name") || name.starts_with("path_") ||
      name.starts_with("select_"))
    return true;
  const auto cell_of = [&](size_t study) { return matched[study] == nullptr ? "" : cell_at(*matched[study], column); };
  // What several patients share, such as "small cell", is no patient's name.
  std::map<std::string_view, std::set<std::string_view>> patients;
  for (size_t study = 0; study < studies.size(); ++study) patients[cell_of(study)].insert(studies[study].patient);
  static const std::regex short_date(R"(\s*\d{1,4}([./ -]) ?(\d{1,2}|[^\d\s./-]{3,12}\.?)\1 ?\d{2,4}([ T].*)?)");
  constexpr size_t longest_date = 40;
  size_t filled = 0, dates = 0, numbers = 0, telling = 0;
  for (size_t study = 0; study < studies.size(); ++study) {
    const std::string_view cell = cell_of(study);
    if (is_unknown(cell)) continue;
    ++filled;
    dates += parse_date(cell) || (cell.size() < longest_date && std::regex_match(cell.begin(), cell.end(), short_date))
                 ? 1
                 : 0;
    numbers += parse_number(cell) ? 1 : 0;
    telling += patients[cell].size() == 1 && holds_identifier(cell, studies[study].header) ? 1 : 0;
  }
  // One measurement among many may hold a record number by chance.
  return 2 * dates > filled || (numbers == filled ? 2 * telling > filled : telling > 0);
}

// Returns the cells that are for the key file alone.
Rows join_labels(const LabelTable& labels, const std::vector<Study>& studies, int within_days, Rows& rows, Log& log) {
  std::vector<JoinKeys> keys;
  keys.reserve(studies.size());
  for (const Study& study : studies)
    keys.push_back({{"id", study.id},
                    {"patient", study.header.patient_id},
                    {"accession", study.header.accession},
                    {"date", study.header.date}});
  const std::vector<const CsvRow*> matched = labels.match(keys, within_days, log);
  Rows withheld(studies.size());
  std::vector<std::string> names;
  for (const size_t column : labels.other_columns()) {
    const std::string& name = labels.table().columns()[column];
    const bool identifies = would_identify(labels.table(), column, studies, matched);
    std::ignore = labels.table().find(name);  // which refuses two columns of one name
    if (identifies) names.push_back(shown(name));
    if (!identifies && find_name({scans::header_columns.begin(), scans::header_columns.end()}, name))
      log.warn(
          fmt::format("Column {} of --labels replaces that from the headers. Rename it to keep both.", shown(name)));
    // Also where the table has no row, since it may be coded otherwise than the headers.
    for (size_t study = 0; study < studies.size(); ++study)
      (identifies ? withheld : rows)[study].emplace_back(
          name, matched[study] == nullptr ? "" : cell_at(*matched[study], column));
  }
  if (!names.empty())
    log.note(fmt::format("These columns hold dates or identifiers, and go to the key file only: {}.",
                         fmt::join(names, ", ")));
  return withheld;
}

void leave_out_empty(std::vector<Study>& studies, Log& log) {
  std::vector<std::string> ids;
  for (const Study& study : studies) {
    if (study.slots.empty()) ids.push_back(study.id);
  }
  std::erase_if(studies, [](const Study& study) { return study.slots.empty(); });
  if (!ids.empty() && !studies.empty())
    log.warn(fmt::format("Studies that have no row, since none of their series was placed ({}): {}.", ids.size(),
                         fmt::join(ids, ", ")));
}

}  // namespace

std::vector<OptionGroup> describe(GatherOptions& options) {
  const Options layout = describe_layout(options.data);
  return {{"Labels",
           {option_named(layout, "labels"),
            list_option("join", options.data.join, "KEY=COLUMN,...",
                        "Its columns for the keys patient (the PatientID), accession, date (the nearest) or id"),
            integer_option("within", options.within_days, {0, 100'000},
                           "The most days between a study and the date of its row"),
            option_named(layout, "sheet"), option_named(layout, "encoding")}},
          {"Series",
           {list_option("select", options.data.select, "SLOT:KEY=VALUE,...",
                        "Put the series that match into that slot in all studies, or with none: leave them out"),
            integer_option("threads", options.threads, {0, 4096}, "Threads that read headers; 0: every core")}}};
}

std::string gather(const std::filesystem::path& root, const std::filesystem::path& out, const GatherOptions& options,
                   Log& log) {
  const std::filesystem::path key_file = key_file_of(out);
  if (name_key(out.extension().string()) != ".csv") throw Error("--out takes the name of a .csv file.");
  if (exists(out) && !exists(key_file))
    throw Error(fmt::format("{} exists, and `gather` did not write it. Choose another --out.", out.string()));
  const DataOptions& data = options.data;
  if (data.label_table.empty() && !(data.join.empty() && data.sheet.empty() && data.encoding.empty()))
    throw Error("--join, --sheet and --encoding need --labels, the table to join.");
  if (options.within_days != GatherOptions().within_days &&
      std::ranges::none_of(data.join, [](const std::string& word) { return name_key(word).starts_with("date"); }))
    log.warn("--within has no effect unless --join has a date.");
  std::optional<LabelTable> labels;
  if (!data.label_table.empty()) {
    if (data.join.empty()) throw Error("--labels needs --join, as in --join patient=MRN or --join accession=ACC.");
    labels.emplace(data, std::vector<std::string>{"patient", "accession", "date", "id"}, log);
  }

  const Listing listing = list_stacks(weakly_canonical(absolute(root)), thread_count(options.threads), &log);
  for (const std::string& note : listing.notes) log.note(note);
  constexpr size_t most_shown = 20;
  for (const std::string& problem : listing.problems | std::views::take(most_shown)) log.warn(problem);
  if (listing.problems.size() > most_shown)
    log.warn(fmt::format("{} more files cannot be read.", listing.problems.size() - most_shown));
  if (const auto others = std::ranges::count_if(listing.stacks, std::not_fn(is_dicom)))
    log.warn(fmt::format("Stacks that are not DICOM, and are passed over: {}.", others));
  std::vector<Study> studies = find_studies(listing, options.threads, log);
  if (studies.empty())
    throw Error(fmt::format(
        "{0} holds no DICOM study. For other scans, `mri-train inspect {0} --manifest FILE.csv` writes a manifest.",
        root.string()));
  name_patients(studies, key_file, log);
  const std::vector<Slot> slots = fill_slots(studies, data.select, log);
  const std::string protocols = describe_protocols(studies, slots);
  const std::vector<Study> all = studies;
  leave_out_empty(studies, log);
  if (studies.empty())
    throw Error(fmt::format("No series was placed. --select 'NAME:description=PATTERN' places one.\n{}", protocols));

  Rows rows = rows_of_studies(studies, slots, listing, out, log);
  Rows withheld = labels ? join_labels(*labels, studies, options.within_days, rows, log) : Rows();
  std::ranges::copy_if(all, std::back_inserter(studies), [](const Study& study) { return study.slots.empty(); });
  withheld.resize(studies.size());
  make_folder(absolute(out).parent_path());
  write_key_file(key_file, studies, withheld);
  const std::string table = as_csv(rows);
  // The user may have added to it.
  std::filesystem::path earlier;
  for (int number = 1; exists(out) && (earlier.empty() ? read_file(out) != table : exists(earlier)); ++number)
    earlier = fmt::format("{}.{}.bak", out.string(), number);
  write_file(out, {table}, earlier);
  if (!earlier.empty()) log.note(fmt::format("The earlier table is kept as {}.", earlier.string()));
  std::set<std::string_view> patients;
  for (const Study& study : studies | std::views::take(rows.size())) patients.insert(study.patient);
  return fmt::format(
      "{}Wrote {} (studies: {}, patients: {}), and the identifiers to {}, which should stay at the hospital.\n",
      protocols, out.string(), rows.size(), patients.size(), key_file.string());
}

}  // namespace mri
