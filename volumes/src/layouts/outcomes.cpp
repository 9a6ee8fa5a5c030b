#include "volumes/src/layouts/outcomes.h"

#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"
#include "volumes/src/layouts/number_cells.h"

namespace mri {

void read_outcome(const OutcomeReader& reader, const std::vector<std::string_view>& cells, RosterEntry& entry) {
  std::vector<double> values(cells.size(), NAN);
  try {
    values = reader.read(cells);
  } catch (const Error& error) {
    entry.report(Problem::Kind::table, error.what());
  }
  entry.exam.values.insert(entry.exam.values.end(), values.begin(), values.end());
}

OutcomeColumns::OutcomeColumns(const Table& table, const DatasetRequest& request, Log& log) : request_(request) {
  for (const OutcomeReader& reader : request.outcomes) {
    auto& own = columns_.emplace_back();
    for (const std::string& name : reader.outcome.columns) {
      own.push_back(request.purpose == Purpose::fit ? table.require(name, "--" + reader.outcome.kind)
                                                    : table.find(name));
      if (own.back()) check_number_column(table, *own.back(), request.data, log);
    }
  }
}

void OutcomeColumns::read(const CsvRow& row, RosterEntry& entry) const {
  for (size_t outcome = 0; outcome < columns_.size(); ++outcome) {
    std::vector<std::string_view> cells;
    for (const std::optional<size_t> column : columns_[outcome])
      cells.push_back(known_cell_at(row, column, request_.data));
    read_outcome(request_.outcomes[outcome], cells, entry);
  }
}

void settle_outcomes(Roster& roster, const DatasetRequest& request) {
  std::vector<std::string> taken = roster.labels;
  for (const Target& target : roster.targets) taken.push_back(target.name);
  size_t values = 0;
  for (const OutcomeReader& reader : request.outcomes) {
    const Outcome& outcome = roster.outcomes.emplace_back(reader.outcome);
    if (find_name(taken, outcome.name()))
      throw Error(fmt::format("--{} names {}, which is learned already.", outcome.kind, shown(outcome.name())));
    taken.push_back(outcome.name());
    values += outcome.columns.size();
  }
  for (RosterEntry& entry : roster.entries) entry.exam.values.resize(values, NAN);
}

}  // namespace mri
