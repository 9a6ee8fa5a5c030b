#include "volumes/src/gather/key_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>
#include <set>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"
#include "volumes/src/scans/patient_ids.h"
#include "volumes/src/scans/selector.h"

namespace mri {
namespace {

std::vector<std::vector<NamedCell>> rows_of_key_file(const std::filesystem::path& file) {
  std::vector<std::vector<NamedCell>> rows;
  if (!exists(file)) return rows;
  const Table table(file, "id");
  for (const CsvRow& row : table.rows()) {
    std::vector<NamedCell>& cells = rows.emplace_back();
    for (const char* name : {"id", "patient", "patient_id"})
      cells.emplace_back(name, cell_at(row, table.require(name, "gather writes it")));
    for (size_t column = 0; column < table.columns().size(); ++column)
      cells.emplace_back(table.columns()[column], cell_at(row, column));
  }
  return rows;
}

}  // namespace

std::filesystem::path key_file_of(const std::filesystem::path& manifest) {
  return std::filesystem::path(manifest).replace_extension(".key.csv");
}

void name_patients(std::vector<Study>& studies, const std::filesystem::path& key_file, Log& log) {
  std::map<std::string, std::string> pseudonyms;
  for (const std::vector<NamedCell>& row : rows_of_key_file(key_file))
    pseudonyms.emplace(patient_key(row[2].second), row[1].second);
  std::ranges::sort(studies, {}, [](const Study& study) { return std::tie(study.header.date, study.id); });
  std::map<std::string, std::set<std::string>> birth_dates;
  int unnamed = 0;
  for (Study& study : studies) {
    const scans::StudyHeader& header = study.header;
    study.patient = fmt::format("p{:012x}", hash_of(study.id) >> 16U);
    if (header.patient_id.empty() || is_placeholder_id(header.patient_id)) {
      ++unnamed;
      continue;
    }
    study.patient = pseudonyms.emplace(patient_key(header.patient_id), study.patient).first->second;
    if (!header.birth_date.empty()) birth_dates[study.patient].insert(header.birth_date);
  }
  // The order of the rows must not tell the dates.
  std::ranges::sort(studies, {}, [](const Study& study) { return std::tie(study.patient, study.id); });
  if (unnamed > 0)
    log.warn(
        fmt::format("Studies without a real PatientID, each of which is taken as another patient's: {}.", unnamed));
  std::erase_if(birth_dates, [](const auto& patient) { return patient.second.size() < 2; });
  if (!birth_dates.empty())
    log.warn(fmt::format("One PatientID has several birth dates, and may be several people: {}.",
                         fmt::join(std::views::keys(birth_dates), ", ")));
}

void write_key_file(const std::filesystem::path& file, const std::vector<Study>& studies,
                    const std::vector<std::vector<NamedCell>>& more) {
  std::vector<std::vector<NamedCell>> rows;
  std::set<std::string> ids;
  for (const Study& study : studies) {
    const scans::StudyHeader& header = study.header;
    std::vector<NamedCell> row = {{"id", study.id},
                                  {"patient", study.patient},
                                  {"patient_id", header.patient_id},
                                  {"accession", header.accession},
                                  {"date", header.date},
                                  {"study_uid", header.uid}};
    for (const auto& [name, cell] : more[rows.size()]) row.emplace_back("labels_" + name, cell);
    rows.push_back(std::move(row));
    ids.insert(study.id);
  }
  std::ranges::copy_if(rows_of_key_file(file), std::back_inserter(rows),
                       [&](const std::vector<NamedCell>& row) { return !ids.contains(row[0].second); });
  write_private_file(file, as_csv(rows));
}

bool holds_identifier(std::string_view text, const scans::StudyHeader& header) {
  const auto squeezed = [](std::string_view own) {
    std::string key = name_key(own);
    std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
    return key;
  };
  const std::string whole = squeezed(text);
  // Shorter ones would be found anywhere by chance.
  const auto is_in = [&](std::string_view own) {
    return own.size() >= 4 && !is_placeholder_id(own) && whole.find(squeezed(own)) != std::string::npos;
  };
  return is_in(without_zeros(header.patient_id)) || is_in(without_zeros(header.accession)) || is_in(header.date) ||
         is_in(header.birth_date) || is_in(header.uid) ||
         std::ranges::any_of(scans::split(header.patient_name, '^'), is_in);
}

std::string as_csv(const std::vector<std::vector<NamedCell>>& rows) {
  const Table table("", rows);
  const auto line = [](std::vector<std::string> cells) {
    for (std::string& cell : cells)
      cell = cell.starts_with('-') && cell.find(',') == std::string::npos && parse_number(cell) ? cell : csv_cell(cell);
    return fmt::format("{}\n", fmt::join(cells, ","));
  };
  std::string text = line(table.columns());
  for (const CsvRow& row : table.rows()) text += line(row.cells);
  return text;
}

}  // namespace mri
