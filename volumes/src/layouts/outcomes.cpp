#include "volumes/src/layouts/outcomes.h"

#include <fmt/format.h>

#include <cmath>

#include "mri/base/error.h"
#include "volumes/internal/tables/follow_up.h"
#include "volumes/src/layouts/event_column.h"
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

std::vector<std::string> event_columns_of(const DatasetRequest& request) {
  std::vector<std::string> names;
  for (const OutcomeReader& reader : request.outcomes) {
    if (reader.is_time_to_event) names.push_back(reader.outcome.columns.back());
  }
  return names;
}

OutcomeColumns::OutcomeColumns(const Table& table, const DatasetRequest& request, Log& log) : request_(request) {
  const size_t rows = table.rows().size();
  for (const OutcomeReader& reader : request.outcomes) {
    std::vector<NumberColumn>& own = columns_.emplace_back();
    for (const std::string& name : reader.outcome.columns) {
      const std::optional<size_t> column =
          request.purpose == Purpose::fit ? table.require(name, "--" + reader.outcome.kind) : table.find(name);
      if (!column) {
        own.push_back({name, std::vector<std::string>(rows), std::vector<double>(rows, NAN)});
      } else if (reader.is_time_to_event && !own.empty()) {
        own.push_back(read_events(table, *column, request.data));
        refuse_lost_follow_up(table, own.front(), own.back());
        if (request.purpose == Purpose::fit) refuse_events_alone(table, own.back());
      } else {
        own.push_back(read_amounts(table, *column, request.data, reader.is_time_to_event, log));
      }
    }
  }
}

void OutcomeColumns::read(size_t row, RosterEntry& entry) const {
  for (size_t outcome = 0; outcome < columns_.size(); ++outcome) {
    std::vector<std::string_view> cells;
    for (const NumberColumn& column : columns_[outcome]) cells.emplace_back(column.cells[row]);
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
