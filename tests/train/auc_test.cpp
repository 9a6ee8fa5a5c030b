#include "mri/train/auc.h"

#include "base/internal/random.h"
#include "mri/train/score.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

double win(double positive, double negative) { return positive > negative ? 1 : positive == negative ? 0.5 : 0; }

std::vector<double> logits_of(const Predictions& table, size_t label, float truth) {
  std::vector<double> logits;
  for (size_t row = 0; row < table.exams.size(); ++row) {
    if (table.exams[row].labels[label] == truth) logits.push_back(table.logits[row][label]);
  }
  return logits;
}

std::optional<double> count_pairs(const Predictions& table, size_t label) {
  double wins = 0;
  double pairs = 0;
  for (const double positive : logits_of(table, label, 1)) {
    for (const double negative : logits_of(table, label, 0)) {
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
    std::vector<double>& logits = table.logits.emplace_back();
    for (int label = 0; label < 2; ++label) {
      const float truth = random.uniform() < 0.3 ? 1 : 0;
      exam.labels.push_back(random.uniform() < 0.1 ? NAN : truth);
      logits.push_back(random.uniform() < 0.02 ? INFINITY : 40 * (static_cast<float>(random.below(levels)) + truth));
    }
  }
  table.probabilities.assign(rows, {1, 1});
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
      ASSERT_EQ(score(table)[label].auc.value, count_pairs(table, label)) << "seed " << seed;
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

}  // namespace
}  // namespace mri::testing
