#include "volumes/src/layouts/outcomes.h"

#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

OutcomeColumns::OutcomeColumns(const Table& table, const DatasetRequest& request) : readers_(request.outcomes) {
  for (const OutcomeReader& reader : readers_) {
    auto& own = columns_.emplace_back();
    for (const std::string& name : reader.outcome.columns)
      own.push_back(request.purpose == Purpose::fit ? table.require(name, "--" + reader.outcome.kind)
                                                    : table.find(name));
  }
}

void OutcomeColumns::read(const CsvRow& row, RosterEntry& entry) const {
  for (size_t outcome = 0; outcome < readers_.size(); ++outcome) {
    std::vector<std::string_view> cells;
    for (const std::optional<size_t> column : columns_[outcome]) cells.push_back(cell_at(row, column));
    std::vector<double> values(cells.size(), NAN);
    try {
      values = readers_[outcome].read(cells);
    } catch (const Error& error) {
      entry.report(Problem::Kind::table, error.what());
    }
    entry.exam.values.insert(entry.exam.values.end(), values.begin(), values.end());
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
