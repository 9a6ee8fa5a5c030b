#include "mri/train/auc.h"

#include "mri/train/predict.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"
#include "volumes/src/support/random.h"

namespace mri::testing {
namespace {

double win(float positive, float negative) { return positive > negative ? 1 : positive == negative ? 0.5 : 0; }

std::vector<float> logits_of(const Predictions& table, size_t label, float truth) {
  std::vector<float> logits;
  for (size_t row = 0; row < table.exams.size(); ++row) {
    if (table.exams[row].labels[label] == truth) logits.push_back(table.logits[row][label]);
  }
  return logits;
}

std::optional<double> count_pairs(const Predictions& table, size_t label) {
  double wins = 0;
  double pairs = 0;
  for (const float positive : logits_of(table, label, 1)) {
    for (const float negative : logits_of(table, label, 0)) {
      wins += win(positive, negative);
      ++pairs;
    }
  }
  return pairs > 0 ? std::optional(wins / pairs) : std::nullopt;
}

// Few levels make ties, and the logits are far beyond where a sigmoid would round them all to 0 or 1.
Predictions random_table(uint64_t seed, int64_t rows, int64_t levels) {
  Random random{seed};
  Predictions table{{"a", "b"}, {}, {}};
  for (int64_t row = 0; row < rows; ++row) {
    Exam& exam = table.exams.emplace_back();
    exam.patient = std::to_string(row);
    std::vector<float>& logits = table.logits.emplace_back();
    for (int label = 0; label < 2; ++label) {
      const float truth = random.uniform() < 0.3 ? 1 : 0;
      exam.labels.push_back(random.uniform() < 0.1 ? NAN : truth);
      logits.push_back(random.uniform() < 0.02 ? INFINITY : 40 * (static_cast<float>(random.below(levels)) + truth));
    }
  }
  return table;
}

TEST(Auc, EqualsACountOverAllPairs) {
  int undefined = 0;
  AucMeter meter(80, 2, at::kCPU);
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Predictions table =
        random_table(seed, 1 + static_cast<int64_t>(seed % 80), 1 + static_cast<int64_t>(seed % 23));
    meter.reset();
    for (size_t row = 0; row < table.exams.size(); ++row) {
      meter.add(at::tensor(table.logits[row]).unsqueeze(0), at::tensor(table.exams[row].labels).unsqueeze(0));
    }
    for (size_t label = 0; label < 2; ++label) {
      ASSERT_EQ(meter.value()[label], count_pairs(table, label)) << "seed " << seed;
      ASSERT_EQ(score(table)[label].auc, count_pairs(table, label)) << "seed " << seed;
      undefined += count_pairs(table, label) ? 0 : 1;
    }
  }
  EXPECT_GT(undefined, 0);
}

TEST(Auc, IsUndefinedForNanAndRefusesMisuse) {
  AucMeter meter(2, 1, at::kCPU);
  EXPECT_THROW(meter.add(at::zeros({2}), at::zeros({2})), Error);
  meter.add(at::tensor({NAN, 1.0F}).unsqueeze(1), at::tensor({0.0F, 1.0F}).unsqueeze(1));
  EXPECT_EQ(meter.value()[0], std::nullopt);
  EXPECT_THROW(meter.add(at::zeros({1, 1}), at::zeros({1, 1})), Error);
}

TEST(Auc, IntervalEqualsDeLongsFromTheMatrixOfPairs) {
  const Predictions table = random_table(1, 120, 6);
  const at::Tensor positives = at::tensor(logits_of(table, 0, 1)).unsqueeze(1);
  const at::Tensor negatives = at::tensor(logits_of(table, 0, 0)).unsqueeze(0);
  const at::Tensor wins = (positives > negatives).to(at::kDouble) + 0.5 * (positives == negatives);
  const at::Tensor auc = wins.mean();
  const at::Tensor deviation = (wins.mean(1).var() / wins.size(0) + wins.mean(0).var() / wins.size(1)).sqrt();
  const at::Tensor reach = 1.959964 * deviation / (auc * (1 - auc));
  EXPECT_NEAR(score(table)[0].auc_low.value(), (auc.logit() - reach).sigmoid().item<double>(), 1e-7);
  EXPECT_NEAR(score(table)[0].auc_high.value(), (auc.logit() + reach).sigmoid().item<double>(), 1e-7);
}

TEST(Auc, RepeatingEachPatientsExamDoesNotNarrowTheInterval) {
  const Predictions once = random_table(2, 200, 6);
  Predictions repeated = once;
  for (int copy = 0; copy < 3; ++copy) {
    repeated.exams.insert(repeated.exams.end(), once.exams.begin(), once.exams.end());
    repeated.logits.insert(repeated.logits.end(), once.logits.begin(), once.logits.end());
  }
  EXPECT_NEAR(score(repeated)[0].auc_low.value(), score(once)[0].auc_low.value(), 0.015);
  EXPECT_NEAR(score(repeated)[0].auc_high.value(), score(once)[0].auc_high.value(), 0.015);
}

}  // namespace
}  // namespace mri::testing
