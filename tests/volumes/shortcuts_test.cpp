#include "volumes/internal/inspect/shortcuts.h"

#include <gmock/gmock.h>

#include "base/internal/random.h"

namespace mri {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

// Patients whose label owes nothing to their scans. A patient's exams are all alike.
Survey by_chance(Random& random, int patients, int exams_each, double positives) {
  Survey survey{{{"scan"}, {"y"}}};
  for (int patient = 0; patient < patients; ++patient) {
    CacheEntry entry;
    entry.stack.depth = 17 + static_cast<int>(random.below(30));
    entry.provenance.shape = {random.below(20) == 0 ? 512 : 256, 200 + random.below(3), entry.stack.depth};
    entry.provenance.spacing = {random.uniform(0.3, 0.9), 1, 3.0 + static_cast<double>(random.below(2))};
    entry.remarks.scanner = std::to_string(random.below(4));
    const float label = random.uniform() < positives ? 1 : 0;
    for (int exam = 0; exam < exams_each; ++exam) {
      survey.roster.entries.push_back(
          {{std::to_string(patient * exams_each + exam), std::to_string(patient), Split::train, {label}}});
      survey.stacks.push_back({entry});
    }
  }
  return survey;
}

template <class Change>
std::vector<Shortcut> with_positives_changed(int patients, Change change) {
  Random random{7};
  Survey survey = by_chance(random, patients, 1, 0.4);
  for (int exam = 0; exam < patients; ++exam)
    change(survey.stacks[exam][0], survey.roster.entries[exam].exam.labels[0] == 1);
  return find_shortcuts(survey);
}

TEST(Shortcuts, ChanceRaisesAnAlarmInUnderOneDataSetInAHundred) {
  constexpr uint64_t rounds = 1500;
  int alarms = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    Random random{round};
    const int patients = 10 + static_cast<int>(random.below(150));
    const int exams_each = 1 + static_cast<int>(random.below(3));
    alarms += find_shortcuts(by_chance(random, patients, exams_each, random.uniform(0.02, 0.5))).empty() ? 0 : 1;
  }
  RecordProperty("alarms", alarms);
  EXPECT_LE(alarms, rounds * false_alarm_rate);
}

// The outcome is a number with many zeros, or a time of which up to nine in ten are censored.
std::vector<Shortcut> with_outcome(Random& random, int patients, bool is_time, double link_to_depth) {
  Survey survey = by_chance(random, patients, 1, 0);
  const double share = random.uniform(0.1, 1);
  for (int exam = 0; exam < patients; ++exam) {
    const double value = -std::log(1 - random.uniform()) + link_to_depth * survey.stacks[exam][0].stack.depth;
    const double event = random.uniform() < share || link_to_depth > 0 ? 1 : 0;
    survey.roster.entries[exam].exam.values = is_time ? std::vector{value, event} : std::vector{value * event};
  }
  const Outcome outcome = is_time ? Outcome{"survival", {"days", "dead"}} : Outcome{"regress", {"ml"}};
  return find_shortcuts(survey, {{outcome, {}, is_time}});
}

TEST(Shortcuts, ToAnOutcomeAreFoundAndSeldomByChance) {
  constexpr uint64_t rounds = 1500;
  int alarms = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    Random random{round};
    alarms += with_outcome(random, 10 + static_cast<int>(random.below(150)), round % 2 == 0, 0).empty() ? 0 : 1;
  }
  RecordProperty("alarms", alarms);
  EXPECT_LE(alarms, rounds * false_alarm_rate);
  for (const bool is_time : {false, true}) {
    Random random{7};
    EXPECT_THAT(with_outcome(random, 60, is_time, 0.2), ElementsAre(Field(&Shortcut::feature, "depth")));
  }
}

TEST(Shortcuts, EachKindIsFoundAndNamedAlone) {
  const auto only = [](const char* feature) { return ElementsAre(Field(&Shortcut::feature, feature)); };
  EXPECT_THAT(
      with_positives_changed(200, [](CacheEntry& entry, bool positive) { entry.stack.depth += positive ? 9 : 0; }),
      only("depth"));
  EXPECT_THAT(with_positives_changed(
                  30, [](CacheEntry& entry, bool positive) { entry.provenance.shape[0] = positive ? 320 : 256; }),
              only("size"));
  EXPECT_THAT(with_positives_changed(
                  60, [](CacheEntry& entry, bool positive) { entry.remarks.scanner += positive ? "a" : ""; }),
              only("scanner"));
  // No trend: the positives lie between the negatives.
  const auto between = with_positives_changed(60, [](CacheEntry& entry, bool positive) {
    double& spacing = entry.provenance.spacing[2];
    spacing = positive ? 3.5 : spacing;
  });
  ASSERT_THAT(between, only("slice spacing"));
  EXPECT_EQ(between[0].auc, 1);
}

}  // namespace
}  // namespace mri
