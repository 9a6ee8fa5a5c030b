#include "volumes/internal/tables/follow_up.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/internal/distributions.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

struct FollowedExams {
  int exams = 0;
  int without_time = 0;
  const CsvRow* example = nullptr;
};

// Whether `side` lacks its times more often than chance would have it, by Fisher's exact test, or nearly alone.
bool loses_times(const FollowedExams& side, const FollowedExams& other) {
  if (side.without_time == 0) return false;
  if (side.without_time == side.exams) return other.without_time < other.exams && side.exams > 1;
  if (other.without_time == 0 && other.exams >= 5 && side.without_time >= 3 && 3 * side.without_time >= side.exams)
    return true;
  const double tail = hypergeometric_tail(side.without_time, side.exams, side.without_time + other.without_time,
                                          side.exams + other.exams);
  // In a large study, a difference of a few in a hundred is certain, and harmless.
  const double excess = 1.0 * side.without_time / side.exams - 1.0 * other.without_time / other.exams;
  return tail < 0.01 && excess >= 0.1;
}

}  // namespace

void refuse_lost_follow_up(const Table& table, const NumberColumn& times, const NumberColumn& events) {
  std::array<FollowedExams, 2> sides;  // censored, and with the event
  FollowedExams undecided;
  for (size_t row = 0; row < table.rows().size(); ++row) {
    // An exam that is censored at 0 is lost as surely as one without a time.
    const bool has_time = !times.cells[row].empty() && (times.values[row] != 0 || events.values[row] > 0);
    if (!std::isnan(events.values[row])) {
      FollowedExams& side = sides.at(events.values[row] > 0 ? 1 : 0);
      ++side.exams;
      if (!has_time && side.without_time++ == 0) side.example = &table.rows()[row];
    } else if (has_time && events.cells[row].empty() && undecided.exams++ == 0) {
      undecided.example = &table.rows()[row];
    }
  }
  for (const size_t side : {0, 1}) {
    const FollowedExams& own = sides.at(side);
    const FollowedExams& other = sides.at(1 - side);
    if (!loses_times(own, other)) continue;
    throw Error(fmt::format(
        "{} of the {} exams that {} in column {} have no time{} in column {}, such as {}, against {} of the {} others. "
        "Leaving them out would bias every figure. Give each the time {}.",
        own.without_time, own.exams, side == 0 ? "are censored" : "have the event", shown(events.name),
        side == 0 ? ", or 0," : "", shown(times.name), table.where(*own.example), other.without_time, other.exams,
        side == 0 ? "of its last follow-up" : "of its event"));
  }
  const int censored = sides[0].exams;
  if (sides[1].exams == 0 || undecided.exams < (censored == 0 ? 2 : 3) || undecided.exams <= censored) return;
  throw Error(fmt::format(
      "{} exams have a time in column {} and nothing in column {}, such as {}, and {} are censored. Leaving them out "
      "would keep mostly events. If their follow-up ended without the event, write 0, or give `fit` --negative NA. If "
      "nothing is known of them, empty their times too.",
      undecided.exams, shown(times.name), shown(events.name), table.where(*undecided.example), censored));
}

void refuse_events_alone(const Table& table, const NumberColumn& events) {
  const auto known = std::ranges::count(events.values, 1.0), unknown = std::ranges::count(events.cells, "");
  if (known == 0 || std::ranges::count(events.values, 0.0) > 0 || unknown < 3 || 4 * unknown < known) return;
  throw Error(fmt::format(
      "{}: column {} has {} events, {} empty cells and no censored exam, so only events would be learned. Give those "
      "without the event a 0, and the time of their last follow-up. Delete the rows of which nothing is known.",
      table.file().string(), shown(events.name), known, unknown));
}

}  // namespace mri
