#include "volumes/src/layouts/skipping.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

struct KindOfExam {
  int exams = 0;
  int bad = 0;
  int least = 1;  // with fewer exams it is no kind
};

// By what follows "every exam".
using KindsOfExam = std::map<std::string, KindOfExam>;

void count_kinds(const Roster& roster, const RosterEntry& entry, const DatasetRequest& request, KindsOfExam& kinds) {
  const Exam& exam = entry.exam;
  // A batch of new exams may well have just one of a class.
  const int in_a_class = request.purpose == Purpose::fit ? 1 : 3;
  const auto count = [&](const std::string& name, int least) {
    KindOfExam& kind = kinds[name];
    kind = {kind.exams + 1, kind.bad + (entry.problems.empty() ? 0 : 1), least};
  };
  for (size_t label = 0; label < exam.labels.size(); ++label) {
    const char* side = is_positive(exam.labels[label]) ? "positive" : "negative";
    if (!std::isnan(exam.labels[label]))
      count(fmt::format("that is {} for {}", side, shown(roster.labels[label])), in_a_class);
  }
  size_t next = 0;
  for (const OutcomeReader& reader : request.outcomes) {
    next += reader.outcome.columns.size();
    if (!reader.is_time_to_event || std::isnan(exam.values.at(next - 1))) continue;
    const char* side = exam.values[next - 1] > 0 ? "has the event" : "is censored";
    count(fmt::format("that {} in {}", side, shown(reader.outcome.columns.back())), in_a_class);
  }
  const auto count_value = [&](std::string_view value, std::string_view column) {
    if (!value.empty()) count(fmt::format("with {} in column {}", shown(value), shown(column)), 3);
  };
  for (size_t group = 0; group < exam.groups.size(); ++group) count_value(exam.groups[group], roster.groups[group]);
  for (size_t place = 0; place < exam.covariates.size(); ++place) {
    const auto& [name, categories] = roster.covariates[place];
    if (!categories.empty() && !std::isnan(exam.covariates[place]))
      count_value(categories.at(static_cast<size_t>(exam.covariates[place])), name);
  }
  // A value that is refused in several rows is a class or a code, and no slip.
  for (const Problem& problem : entry.problems) {
    if (problem.kind != Problem::Kind::table || !problem.predicate.starts_with("has \"")) continue;
    const size_t end = problem.predicate.find('"', problem.predicate.find(" in column \"") + 12);
    count("that " + problem.predicate.substr(0, end + 1), 3);
  }
}

}  // namespace

std::string why_not_skip(const Roster& roster, const DatasetRequest& request) {
  KindsOfExam kinds;
  for (const RosterEntry& entry : roster.entries) count_kinds(roster, entry, request, kinds);
  for (const auto& [name, kind] : kinds) {
    if (kind.bad < kind.exams || kind.exams < kind.least) continue;
    return fmt::format("These cannot be skipped, since every exam {} ({}) would be left out.", name, kind.exams);
  }
  return "";
}

}  // namespace mri
