#include "volumes/internal/layouts/folds.h"

#include <map>
#include <set>

#include "base/internal/random.h"
#include "tests/support/scratch.h"

namespace mri::testing {
namespace {

// Patients with one to four exams, of whom every seventh is in the test split.
Manifest random_cohort(uint64_t seed, int patients) {
  Random random{seed};
  Manifest manifest{{"image"}, {"rare", "common"}, {}};
  for (int patient = 0; patient < patients; ++patient) {
    const float rare = patient % 6 == 0 ? 1 : 0;
    for (int64_t left = 1 + random.below(4); left > 0; --left) {
      const float common = random.uniform() < 0.1 ? NAN : static_cast<float>(random.below(2));
      manifest.exams.push_back({std::to_string(manifest.exams.size()),
                                std::to_string(seed * 1000 + patient),
                                patient % 7 == 3 ? Split::test : Split::train,
                                {rare, common}});
    }
  }
  random.shuffle(manifest.exams);
  return manifest;
}

TEST(Folds, NoPatientIsInTwoAndClassesAreSpreadEvenly) {
  Log quiet;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const int folds = 2 + static_cast<int>(seed % 5);
    Manifest manifest = random_cohort(seed, 80 + static_cast<int>(seed));
    assign_folds(manifest, folds, quiet);
    std::map<std::string, std::set<int>> of_patient;
    std::vector<int> rare(folds);
    for (const Exam& exam : manifest.exams) {
      ASSERT_EQ(exam.fold.has_value(), exam.split != Split::test);
      if (!exam.fold) continue;
      of_patient[exam.patient].insert(*exam.fold);
      rare.at(*exam.fold) += exam.labels[0] == 1 ? 1 : 0;
    }
    for (const auto& [patient, own] : of_patient) ASSERT_EQ(own.size(), 1U) << "seed " << seed;
    // No more apart than one patient's exams.
    EXPECT_LE(std::ranges::max(rare) - std::ranges::min(rare), 4) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mri::testing
