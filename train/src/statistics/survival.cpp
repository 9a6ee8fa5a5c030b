#include "train/src/statistics/survival.h"

#include <algorithm>
#include <map>

namespace mri {
namespace {

double time_of(const OutcomeCase& one) { return one.truth[0]; }
bool had_event(const OutcomeCase& one) { return one.truth[1] > 0; }

struct PairCount {
  double wins = 0, pairs = 0;
};

// A Fenwick tree, which makes counting all pairs take n log n.
class RankCounts {
 public:
  explicit RankCounts(size_t ranks) : sums_(ranks + 1) {}

  void add(size_t rank) {
    for (size_t node = rank + 1; node < sums_.size(); node += node & -node) ++sums_[node];
  }
  [[nodiscard]] PairCount against(size_t rank) const {
    return {(below(rank) + below(rank + 1)) / 2, below(sums_.size() - 1)};
  }

 private:
  [[nodiscard]] double below(size_t rank) const {
    double count = 0;
    for (size_t node = rank; node > 0; node -= node & -node) count += sums_[node];
    return count;
  }

  Numbers sums_;
};

// Returns all pairs, and adds each to the patients of both its cases, where `by_patient` is given.
PairCount count_pairs(std::vector<const OutcomeCase*> cases, std::vector<PairCount>* by_patient) {
  const auto order = [](const OutcomeCase* one) { return std::pair(time_of(*one), !had_event(*one)); };
  std::ranges::sort(cases, {}, order);
  Numbers risks;
  for (const OutcomeCase* one : cases) risks.push_back(one->predicted[0]);
  std::ranges::sort(risks);
  PairCount all;
  // Forwards, each case meets the events before it. Backwards, each event meets the cases after it.
  for (const bool forwards : {true, false}) {
    const auto rank_of = [&](const OutcomeCase* one) -> size_t {
      const size_t rank = std::ranges::lower_bound(risks, one->predicted[0]) - risks.begin();
      return forwards ? risks.size() - 1 - rank : rank;
    };
    RankCounts met(risks.size());
    for (size_t next = 0, added = 0; next < cases.size(); ++next) {
      for (; order(cases[added]) != order(cases[next]); ++added) {
        if (!forwards || had_event(*cases[added])) met.add(rank_of(cases[added]));
      }
      if (!forwards && !had_event(*cases[next])) continue;
      const PairCount own = met.against(rank_of(cases[next]));
      if (forwards) all = {all.wins + own.wins, all.pairs + own.pairs};
      if (by_patient == nullptr) continue;
      PairCount& patient = (*by_patient)[cases[next]->patient];
      patient = {patient.wins + own.wins, patient.pairs + own.pairs};
    }
    std::ranges::reverse(cases);
  }
  return all;
}

}  // namespace

Jackknife concordance(const std::vector<OutcomeCase>& cases) {
  std::vector<const OutcomeCase*> everyone;
  std::vector<std::vector<const OutcomeCase*>> patients(count_patients(cases));
  for (const OutcomeCase& one : cases) patients[one.patient].push_back(everyone.emplace_back(&one));
  std::vector<PairCount> by_patient(patients.size());
  const PairCount all = count_pairs(everyone, &by_patient);
  Jackknife result{all.wins / all.pairs};
  for (size_t patient = 0; patient < patients.size(); ++patient) {
    // A pair of one patient's exams has been added twice.
    const PairCount inner = count_pairs(patients[patient], nullptr);
    const PairCount& own = by_patient[patient];
    result.shifts.push_back((all.wins - own.wins + inner.wins) / (all.pairs - own.pairs + inner.pairs) - result.value);
  }
  if (in_several_folds(cases)) result.widening = 1 + 4 * result.value * (1 - result.value);
  return result;
}

std::vector<std::array<double, 2>> kaplan_meier(std::vector<OutcomeCase> cases) {
  std::ranges::sort(cases, {}, [](const OutcomeCase& one) { return std::pair(time_of(one), !had_event(one)); });
  std::vector<std::array<double, 2>> corners = {{0, 1}};
  auto at_risk = static_cast<double>(cases.size());
  for (const OutcomeCase& one : cases) {
    const double alive = corners.back()[1];
    if (had_event(one) || at_risk == 1) corners.push_back({time_of(one), alive});
    if (had_event(one)) corners.push_back({time_of(one), alive * (1 - 1 / at_risk)});
    --at_risk;
  }
  return corners;
}

double log_rank(const std::vector<OutcomeCase>& first, const std::vector<OutcomeCase>& second) {
  struct Moment {
    std::array<double, 2> leaving = {}, events = {};  // by group
  };
  std::map<double, Moment> moments;
  for (const size_t group : {0, 1}) {
    for (const OutcomeCase& one : group == 0 ? first : second) {
      ++moments[time_of(one)].leaving.at(group);
      moments[time_of(one)].events.at(group) += had_event(one) ? 1 : 0;
    }
  }
  auto in_first = static_cast<double>(first.size());
  auto at_risk = static_cast<double>(first.size() + second.size());
  double excess = 0, variance = 0;
  for (const auto& [time, moment] : moments) {
    const double events = moment.events[0] + moment.events[1];
    const double share = in_first / at_risk;
    excess += moment.events[0] - events * share;
    if (at_risk > 1) variance += events * share * (1 - share) * (at_risk - events) / (at_risk - 1);
    in_first -= moment.leaving[0];
    at_risk -= moment.leaving[0] + moment.leaving[1];
  }
  return variance > 0 ? excess * excess / variance : NAN;
}

}  // namespace mri
