#include "volumes/src/layouts/locator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

fs::path beside(const Table& table, std::string path) {
  const fs::path folder = table.file().parent_path();
  if (path.find('\\') != std::string::npos && !is_there(folder / path)) std::ranges::replace(path, '\\', '/');
  return folder / path;
}

[[noreturn]] void refuse_series(const Table& table, std::string_view name, const std::vector<std::string>& present) {
  throw Error(
      fmt::format("{} has no series {}. It has: {}.", table.file().string(), shown(name), fmt::join(present, ", ")));
}

}  // namespace

Locator::Locator(const Table& table, const DatasetRequest& request)
    : table_(table), options_(request.data), selection_(options_.select), series_(options_.series) {
  if (!options_.series_table.empty()) {
    use_series_table(request.purpose);
  } else if (options_.path_pattern.empty()) {
    use_path_columns(request.purpose);
  }
  if (!options_.path_pattern.empty()) parse_pattern();

  sources_.resize(series_.size());
  for (size_t index = 0; index < series_.size(); ++index) {
    const std::optional<size_t> own = table_.find("select_" + series_[index]);
    sources_[index].select_column = own ? own : table_.find("select");
    sources_[index].selector = selection_.of(series_[index]);
    // The rules that a run has from `gather` are for whole studies, and such a column may name the very series.
    sources_[index].selector.takes_lone_stack =
        request.purpose == Purpose::predict && table_.find(options_.path_column + '_' + series_[index]);
  }
  // --series may pick among the series that --select describes.
  if (options_.series.empty() || series_.size() >= selection_.series().size()) selection_.check_against(series_);
}

void Locator::use_path_columns(Purpose purpose) {
  const std::string prefix = name_key(options_.path_column) + '_';
  const std::optional<size_t> shared = table_.find(options_.path_column);
  std::vector<std::string> present;
  for (const std::string& column : table_.columns()) {
    const std::string key = name_key(column);
    if (key.starts_with(prefix)) present.push_back(key.substr(prefix.size()));
    // One folder can hold several series, where a selector says which stack each is.
    if (shared && key.starts_with("select_")) present.push_back(key.substr(key.find('_') + 1));
  }
  if (shared) std::ranges::copy(selection_.series(), std::back_inserter(present));
  std::set<std::string> seen;
  std::erase_if(present, [&](const std::string& name) { return !seen.insert(name_key(name)).second; });
  if (present.empty()) {
    std::ignore = table_.require(options_.path_column, "or give --path-column or --path-pattern");
    present.emplace_back(lone_series);
  }

  if (series_.empty()) series_ = present;
  // A model of one series takes data of one series, if either of them has no name.
  const bool any_name = purpose == Purpose::predict && series_.size() == 1 && present.size() == 1 &&
                        (present[0] == lone_series || series_[0] == lone_series);
  for (const std::string& name : series_) {
    if (!any_name && !find_name(present, name)) refuse_series(table_, name, present);
    const std::optional<size_t> own = table_.find(prefix + (any_name ? present[0] : name));
    sources_.push_back({own ? own : shared});
  }
}

void Locator::use_series_table(Purpose purpose) {
  const Table& table =
      series_table_.emplace(beside(table_, options_.series_table), options_.id_column, TableFormat{options_.encoding});
  const size_t id_column = table.require(options_.id_column, "--id-column");
  const char separator = table.find(options_.series_column) ? '\0' : ',';
  std::istringstream columns(options_.series_column + separator);
  for (std::string name; std::getline(columns, name, separator);)
    series_columns_.push_back(table.require(std::string(trimmed(name)), "--series-column"));
  std::map<std::string, std::string> names;
  for (const CsvRow& row : table.rows()) {
    series_rows_[std::string(without_zeros(trimmed(cell_at(row, id_column))))].push_back(&row);
    if (const std::string name = series_name_of(row); !name.empty()) names.emplace(name_key(name), name);
  }
  std::vector<std::string> present;
  present.reserve(names.size());
  for (const auto& [key, name] : names) present.push_back(name);
  if (series_.empty()) series_ = present;
  for (const std::string& name : series_) {
    if (purpose == Purpose::fit && !find_name(present, name)) refuse_series(table, name, present);
  }
  if (options_.path_pattern.empty()) {
    sources_.assign(series_.size(), {table.require(options_.path_column, "or give --path-column or --path-pattern")});
  }
}

void Locator::parse_pattern() {
  const auto placeholder = [&](const std::string& name) -> Piece {
    if (name == "id" || name_key(name) == name_key(options_.id_column)) return {Piece::Kind::id};
    if (name == "series") return {Piece::Kind::series};
    if (const auto column = series_table_ ? series_table_->find(name) : std::nullopt) {
      return {Piece::Kind::series_cell, "", *column};
    }
    return {Piece::Kind::cell, "", table_.require(name, "--path-pattern")};
  };
  std::string_view rest = options_.path_pattern;
  for (size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
    const size_t close = rest.find('}', open);
    if (close == std::string_view::npos) {
      throw Error(fmt::format("--path-pattern {} has a {{ without a }}.", shown(options_.path_pattern)));
    }
    pattern_.push_back({Piece::Kind::text, std::string(rest.substr(0, open))});
    pattern_.push_back(placeholder(std::string(rest.substr(open + 1, close - open - 1))));
    rest.remove_prefix(close + 1);
  }
  if (pattern_.empty()) {
    throw Error(fmt::format("--path-pattern {} is the same for every exam. Put {{id}} in it.", shown(rest)));
  }
  pattern_.push_back({Piece::Kind::text, std::string(rest)});

  if (series_table_) return;
  const bool per_series = std::ranges::count(pattern_, Piece::Kind::series, &Piece::kind) > 0;
  if (series_.empty()) series_ = selection_.series();
  if (series_.empty() && per_series) {
    throw Error("--path-pattern has {series}, so name the series, as in --series FLAIR,T2w.");
  }
  if (series_.empty()) series_.emplace_back(lone_series);
  if (!per_series && series_.size() > 1 && selection_.series().empty()) {
    throw Error(
        "--path-pattern gives every series the same path. Put {series} in it, or tell them apart with --select.");
  }
}

std::set<size_t> Locator::pattern_columns() const {
  std::set<size_t> columns;
  for (const Piece& piece : pattern_) {
    if (piece.kind == Piece::Kind::cell) columns.insert(piece.column);
  }
  return columns;
}

std::string Locator::series_name_of(const CsvRow& row) const {
  std::string name;
  for (const size_t column : series_columns_) {
    const std::string_view cell = trimmed(cell_at(row, column));
    if (is_unknown(cell)) return "";
    name.append(name.empty() ? "" : "_").append(cell);
  }
  return name;
}

std::vector<const CsvRow*> Locator::series_rows_of(RosterEntry& entry) {
  std::vector<const CsvRow*> chosen(series_.size());
  const auto found = series_rows_.find(without_zeros(entry.exam.id));
  if (found == series_rows_.end()) return chosen;
  const std::optional<size_t> id_column = series_table_->find(options_.id_column);
  const auto is_exact = [&](const CsvRow* row) { return trimmed(cell_at(*row, id_column)) == entry.exam.id; };
  const bool has_exact = std::ranges::any_of(found->second, is_exact);
  for (const CsvRow* row : found->second) {
    if (has_exact && !is_exact(row)) continue;
    const std::optional<size_t> series = find_name(series_, series_name_of(*row));
    if (const std::string fault = series_table_->shape_fault(*row); !fault.empty()) {
      entry.report(Problem::Kind::table, fmt::format("is in {}, which {}", series_table_->where(*row), fault));
    } else if (series && chosen[*series] == nullptr) {
      chosen[*series] = row;
    } else if (series && options_.repeated_series == RepeatedSeries::first) {
      ++repeats_passed_over_;
    } else if (series) {
      entry.report(Problem::Kind::table,
                   fmt::format("has series {} twice ({} and row {}). Delete one, or give --repeated-series first.",
                               shown(series_[*series]), series_table_->where(*chosen[*series]), row->number));
    }
  }
  return chosen;
}

fs::path Locator::from_pattern(const std::string& id, size_t series, const CsvRow& row,
                               const CsvRow* series_row) const {
  if (series_table_ && series_row == nullptr) return {};
  std::string path;
  for (const Piece& piece : pattern_) {
    switch (piece.kind) {
      case Piece::Kind::text:
        path += piece.text;
        break;
      case Piece::Kind::id:
        path += id;
        break;
      case Piece::Kind::series:
        path += series_row != nullptr ? series_name_of(*series_row) : series_[series];
        break;
      case Piece::Kind::cell:
      case Piece::Kind::series_cell: {
        const bool own = piece.kind == Piece::Kind::cell || series_row == nullptr;
        const std::string_view cell = trimmed(cell_at(own ? row : *series_row, piece.column));
        // With the cell left out, the path could be a parent folder that holds some other scan.
        if (cell.empty()) return {};
        path += cell;
      }
    }
  }
  return beside(table_, path);
}

fs::path Locator::from_cell(std::string_view cell, const Table& table, RosterEntry& entry) {
  if (is_unknown(cell)) return {};
  const auto exists = [&](const std::string& path) { return is_there(beside(table, path)); };
  // Spaces inside quotation marks may belong to the name.
  const bool padded = trimmed(cell) != cell && !exists(std::string(cell));
  return beside(table, zeros_.restore(std::string(padded ? trimmed(cell) : cell), exists, entry));
}

void Locator::locate(const CsvRow& row, RosterEntry& entry) {
  const std::vector<const CsvRow*> series_rows = series_rows_of(entry);
  if (!pattern_.empty()) {
    const auto exists = [&](const std::string& id) {
      for (size_t series = 0; series < series_.size(); ++series) {
        if (is_there(from_pattern(id, series, row, series_rows[series]))) return true;
      }
      return false;
    };
    entry.exam.id = zeros_.restore(entry.exam.id, exists, entry);
  }
  for (size_t series = 0; series < series_.size(); ++series) {
    const Source& source = sources_[series];
    ScanRef& scan = entry.scans[series];
    if (!pattern_.empty()) {
      scan.path = from_pattern(entry.exam.id, series, row, series_rows[series]);
    } else if (!series_table_) {
      scan.path = from_cell(cell_at(row, source.path_column), table_, entry);
    } else if (series_rows[series] != nullptr) {
      scan.path = from_cell(cell_at(*series_rows[series], source.path_column), *series_table_, entry);
    }
    try {
      const std::string_view own = trimmed(cell_at(row, source.select_column));
      scan.selector = is_unknown(own) ? source.selector : Selector::parse(own);
    } catch (const Error& error) {
      entry.report(Problem::Kind::table, fmt::format("has a bad selector. {}", error.what()));
    }
  }
  if (entry.problems.empty() && std::ranges::all_of(entry.scans, &fs::path::empty, &ScanRef::path)) {
    entry.report(Problem::Kind::table,
                 series_table_ ? fmt::format("has none of the series in {}.", series_table_->file().filename().string())
                               : "has no path. Give it one, or delete the row.");
  }
}

void Locator::tell(Log& log) const {
  zeros_.tell(log);
  for (const std::string& warning : series_table_ ? series_table_->warnings() : std::vector<std::string>())
    log.warn(warning);
  if (repeats_passed_over_ > 0) {
    log.note(fmt::format("Rows of {} that repeat an exam's series, and are passed over: {}.",
                         series_table_->file().filename().string(), repeats_passed_over_));
  }
}

}  // namespace mri
