#include "volumes/internal/inspect/shortcuts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "base/internal/distributions.h"
#include "base/internal/hash.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/inspect/shortcut_ranks.h"

namespace mri {
namespace {

// How many negatives and positives share one value of a feature.
struct Tally {
  double negatives = 0;
  double positives = 0;

  [[nodiscard]] double count() const { return negatives + positives; }
  void operator+=(const Tally& other) {
    negatives += other.negatives;
    positives += other.positives;
  }
};

// Of a score that rises from one tally to the next.
double auc_of(const std::vector<Tally>& tallies, const Tally& all) {
  double below = 0;
  double wins = 0;
  for (const Tally& tally : tallies) {
    wins += tally.positives * (below + tally.negatives / 2);
    below += tally.negatives;
  }
  return wins / (all.positives * all.negatives);
}

// Mann and Whitney's test, for a label that grows or falls with the value.
LinkEvidence test_trend(const std::vector<Tally>& tallies, const Tally& all) {
  const double n = all.count();
  double ties = 0;
  for (const Tally& tally : tallies) {
    // The normal approximation fails where one value dominates. test_values() covers that.
    if (tally.count() > n / 2) return {};
    ties += std::pow(tally.count(), 3) - tally.count();
  }
  const double auc = auc_of(tallies, all);
  const double deviation = std::sqrt((n + 1 - ties / (n * (n - 1))) / (12 * all.positives * all.negatives));
  return {normal_p((auc - 0.5) / deviation), std::max(auc, 1 - auc)};
}

// Fisher's exact test of one value against the rest, as twice the smaller tail.
double fisher_p(const Tally& tally, const Tally& all) {
  const double drawn = tally.count();
  const bool rich = tally.positives * all.count() > drawn * all.positives;
  const double marked = rich ? all.positives : all.negatives;
  return 2 * hypergeometric_tail(std::llround(rich ? tally.positives : tally.negatives), std::llround(drawn),
                                 std::llround(marked), std::llround(all.count()));
}

// A bound on the exact test of all values at once: the chance of these counts, times the number of
// possible counts. It sees many small groups that each lean one way, which single tests miss.
double joint_p(const std::vector<Tally>& tallies, const Tally& all) {
  double log_p = -log_choose(all.count(), all.positives);
  double largest = 0;
  for (const Tally& tally : tallies) {
    log_p += log_choose(tally.count(), tally.positives) + std::log1p(tally.count());
    largest = std::max(largest, tally.count());
  }
  // The other groups settle the largest one.
  return std::exp(log_p - std::log1p(largest));
}

// For a label that goes with certain values, in no order. Values that under one exam in fifty has are pooled.
LinkEvidence test_values(const std::vector<Tally>& tallies, const Tally& all) {
  std::vector<Tally> common;
  Tally rest;
  for (const Tally& tally : tallies) {
    if (tally.count() >= std::max(3.0, all.count() / 50)) {
      common.push_back(tally);
    } else {
      rest += tally;
    }
  }
  if (rest.count() > 0) common.push_back(rest);
  // With two values, all these tests are one and the same.
  double p = fisher_p(common.front(), all);
  if (common.size() > 2) {
    for (const Tally& tally : common) p = std::min(p, fisher_p(tally, all));
    p = 2 * std::min(p * static_cast<double>(common.size()), joint_p(common, all));
  }
  std::ranges::sort(common, {}, [](const Tally& tally) { return tally.positives / tally.count(); });
  return {p, auc_of(common, all)};
}

struct Feature {
  const char* name;
  bool ordered;
  double (*of)(const CacheEntry&);
};

// To the hundredth of a millimetre, so that rounding in headers makes no new values.
double coarse(double millimetres) { return std::round(millimetres * 100); }

constexpr std::array<Feature, 7> features{{
    {"depth", true, [](const CacheEntry& entry) { return static_cast<double>(entry.stack.depth); }},
    {"size", true,
     [](const CacheEntry& entry) {
       return static_cast<double>(entry.provenance.shape[0] * entry.provenance.shape[1]);
     }},
    {"size", true, [](const CacheEntry& entry) { return static_cast<double>(entry.provenance.shape[0]); }},
    {"size", true, [](const CacheEntry& entry) { return static_cast<double>(entry.provenance.shape[1]); }},
    {"pixel spacing", true, [](const CacheEntry& entry) { return coarse(entry.provenance.spacing[0]); }},
    {"slice spacing", true, [](const CacheEntry& entry) { return coarse(entry.provenance.spacing[2]); }},
    {"scanner", false,
     [](const CacheEntry& entry) { return static_cast<double>(hash_of(entry.remarks.scanner) >> 11); }},
}};

// A label or an outcome. A label has only a value.
struct SoughtTarget {
  std::string name;
  bool is_label;
  std::vector<RankedTruth> truths = {};  // by exam, with NaN for unknown
};

std::vector<SoughtTarget> targets_of(const Roster& roster, const std::vector<OutcomeReader>& outcomes) {
  std::vector<SoughtTarget> targets;
  for (size_t label = 0; label < roster.labels.size(); ++label) {
    SoughtTarget& target = targets.emplace_back(roster.labels[label], true);
    for (const RosterEntry& entry : roster.entries) target.truths.push_back({entry.exam.labels[label]});
  }
  size_t first = 0;
  for (const OutcomeReader& reader : outcomes) {
    SoughtTarget& target = targets.emplace_back(reader.outcome.name(), false);
    for (const RosterEntry& entry : roster.entries) {
      const std::vector<double>& values = entry.exam.values;
      // Bare scans have none.
      const double event = first >= values.size() ? NAN : reader.is_time_to_event ? values[first + 1] : 1;
      target.truths.push_back({std::isnan(event) ? NAN : values[first], event > 0});
    }
    first += reader.outcome.columns.size();
  }
  return targets;
}

// A patient's exams resemble each other in every way, so counting them all would overstate the evidence.
std::vector<size_t> one_exam_a_patient(const Survey& survey, const SoughtTarget& target,
                                       const std::function<bool(size_t exam)>& counts) {
  std::map<std::string_view, size_t> chosen;
  const std::vector<RosterEntry>& entries = survey.roster.entries;
  for (size_t exam = 0; exam < entries.size(); ++exam) {
    if (std::isnan(target.truths[exam].value) || !counts(exam)) continue;
    const auto [place, fresh] = chosen.emplace(entries[exam].exam.patient, exam);
    if (entries[exam].exam.id < entries[place->second].exam.id) place->second = exam;
  }
  std::vector<size_t> exams;
  exams.reserve(chosen.size());
  for (const auto& [patient, exam] : chosen) exams.push_back(exam);
  return exams;
}

// Empty where there is nothing to test: one value, or one class.
std::vector<LinkEvidence> weigh(const SoughtTarget& target, const std::vector<size_t>& exams, bool ordered,
                                const std::function<double(size_t exam)>& value_of) {
  if (!target.is_label) {
    std::vector<RankedTruth> truths;
    std::vector<double> facts;
    for (const size_t exam : exams) {
      truths.push_back(target.truths[exam]);
      facts.push_back(value_of(exam));
    }
    return test_outcome(truths, facts, ordered);
  }
  std::map<double, Tally> by_value;
  Tally all;
  for (const size_t exam : exams) {
    const double positive = is_positive(target.truths[exam].value) ? 1 : 0;
    by_value[value_of(exam)] += {1 - positive, positive};
    all += {1 - positive, positive};
  }
  if (by_value.size() < 2 || all.positives == 0 || all.negatives == 0) return {};
  std::vector<Tally> tallies;
  tallies.reserve(by_value.size());
  for (const auto& [value, tally] : by_value) tallies.push_back(tally);
  if (!ordered || tallies.size() == 2) return {test_values(tallies, all)};
  return {test_trend(tallies, all), test_values(tallies, all)};
}

// Each with its p-value.
using Tests = std::vector<std::pair<Shortcut, double>>;

Tests test_stacks(const Survey& survey, const std::vector<SoughtTarget>& targets) {
  const Roster& roster = survey.roster;
  Tests tests;
  for (const SoughtTarget& target : targets) {
    for (size_t series = 0; series < roster.series.size(); ++series) {
      const std::vector<size_t> exams =
          one_exam_a_patient(survey, target, [&](size_t exam) { return survey.stacks[exam][series].stack.depth > 0; });
      for (const Feature& feature : features) {
        const auto value_of = [&](size_t exam) { return feature.of(survey.stacks[exam][series]); };
        for (const LinkEvidence& evidence : weigh(target, exams, feature.ordered, value_of))
          tests.emplace_back(
              Shortcut{target.name, roster.series[series], feature.name, evidence.auc, false, evidence.concordance},
              evidence.p);
      }
    }
  }
  return tests;
}

Tests test_absences(const Survey& survey, const std::vector<SoughtTarget>& targets) {
  const Roster& roster = survey.roster;
  const auto lacks = [&](size_t exam, size_t series) { return survey.stacks[exam][series].stack.depth == 0; };
  const auto lacks_any = [&](size_t exam) {
    return std::ranges::any_of(survey.stacks[exam], [](const CacheEntry& entry) { return entry.stack.depth == 0; });
  };
  Tests tests;
  if (roster.series.size() < 2) return tests;
  for (const SoughtTarget& target : targets) {
    // A scan that could not be read is not absent.
    const std::vector<size_t> exams =
        one_exam_a_patient(survey, target, [&](size_t exam) { return roster.entries[exam].problems.empty(); });
    const auto add = [&](const std::string& series, const std::function<double(size_t)>& value_of) {
      for (const LinkEvidence& evidence : weigh(target, exams, false, value_of))
        tests.emplace_back(Shortcut{target.name, series, "absence", evidence.auc, true, evidence.concordance},
                           evidence.p);
    };
    const size_t earlier = tests.size();
    for (size_t series = 0; series < roster.series.size(); ++series)
      add(roster.series[series], [&](size_t exam) { return lacks(exam, series); });
    if (tests.size() > earlier + 1) add("", lacks_any);
  }
  return tests;
}

// By Bonferroni's correction.
void add_significant(const Tests& tests, std::vector<Shortcut>& found) {
  for (const auto& [shortcut, p] : tests) {
    if (p * static_cast<double>(tests.size()) > false_alarm_rate || shortcut.auc < least_shortcut_auc) continue;
    const bool told = !found.empty() && found.back().label == shortcut.label &&
                      found.back().series == shortcut.series && found.back().feature == shortcut.feature;
    if (!told) found.push_back(shortcut);
  }
}

}  // namespace

std::vector<Shortcut> find_shortcuts(const Survey& survey, const std::vector<OutcomeReader>& outcomes) {
  const std::vector<SoughtTarget> targets = targets_of(survey.roster, outcomes);
  std::vector<Shortcut> found;
  // Corrected apart, so that the many tests of stacks cannot hide an absence in a small data set.
  add_significant(test_absences(survey, targets), found);
  add_significant(test_stacks(survey, targets), found);
  return found;
}

std::string describe_shortcut(const Shortcut& shortcut, size_t series) {
  std::string fact = fmt::format("The {}{} alone", shortcut.feature, series > 1 ? " of " + shortcut.series : "");
  if (shortcut.by_absence)
    fact = fmt::format("Whether {} is missing, alone,",
                       shortcut.series.empty() ? "any series" : "series " + shortcut.series);
  const std::string link = shortcut.concordance
                               ? fmt::format("{} (concordance {:.2f})", shown(shortcut.label), *shortcut.concordance)
                               : fmt::format("label {} (AUC {:.2f})", shown(shortcut.label), shortcut.auc);
  return fmt::format("{} predicts {}. A network may learn that instead of the finding.{}", fact, link,
                     shortcut.by_absence ? " Use --series with those that all exams have." : "");
}

}  // namespace mri
