// Simulated studies, in which each exam's true probabilities are known.

#include "train/src/statistics/calibration.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "train/src/statistics/blocks.h"

namespace mri {
namespace {

struct Design {
  size_t classes;
  int exams;
  double signal;          // how far an exam's own class stands out, in deviations
  double first = 1;       // how many times as common the first class is as each other
  double confidence = 1;  // what the model multiplies the true logits by
  bool balanced = false;  // the model takes all classes for equally common
};

struct Sample {
  Predictions table;
  std::vector<std::vector<double>> chances;  // by exam, then by class
};

// Two classes are one binary label.
Sample draw(const Design& design, int exams, std::mt19937_64& generator) {
  const size_t first_label = design.classes == 2 ? 1 : 0;
  Sample sample;
  Target target{"y"};
  for (size_t k = first_label; k < design.classes; ++k) {
    sample.table.labels.push_back(fmt::format("y_{}", k));
    target.classes.push_back(std::to_string(k));
  }
  if (design.classes > 2) sample.table.targets = {target};
  std::vector<double> shares(design.classes, 1);
  shares[0] = design.first;
  std::discrete_distribution<size_t> pick(shares.begin(), shares.end());
  std::normal_distribution<double> noise;
  for (int exam = 0; exam < exams; ++exam) {
    const size_t truth = pick(generator);
    std::vector<double> chances, said;
    for (size_t k = 0; k < design.classes; ++k) {
      const double evidence = design.signal * ((k == truth ? design.signal : 0) + noise(generator));
      chances.push_back(evidence + std::log(shares[k]));
      said.push_back(design.confidence * (design.balanced ? evidence : chances.back()));
    }
    softmax(chances);
    sample.chances.push_back(chances);
    Exam& own = sample.table.exams.emplace_back();
    std::vector<double>& logits = sample.table.logits.emplace_back();
    for (size_t k = first_label; k < design.classes; ++k) {
      double others = 0;
      for (size_t j = 0; j < design.classes; ++j) others += j == k ? 0 : std::exp(said[j] - said[k]);
      own.labels.push_back(k == truth ? 1 : 0);
      logits.push_back(-std::log(others));
    }
  }
  return sample;
}

double expected_log_loss(const Sample& sample, const Calibration& calibration) {
  double sum = 0;
  for (size_t exam = 0; exam < sample.chances.size(); ++exam) {
    std::vector<double> said = calibration.probabilities_of(sample.table.logits[exam]);
    if (said.size() == 1) said.insert(said.begin(), 1 - said[0]);
    for (size_t k = 0; k < said.size(); ++k) sum -= sample.chances[exam][k] * std::log(std::max(said[k], 1e-16));
  }
  return sum / static_cast<double>(sample.chances.size());
}

// Each as a multiple of the log loss of the true probabilities.
struct Losses {
  double raw = 0, calibrated = 0;
};

Losses simulate(const Design& design) {
  std::mt19937_64 generator(design.classes);
  const int studies = std::max(8, 2400 / design.exams);
  const Sample test = draw(design, 300, generator);
  double best = 0;
  for (const std::vector<double>& chances : test.chances) {
    for (const double chance : chances) best -= chance * std::log(chance) / static_cast<double>(test.chances.size());
  }
  const Calibration none{std::vector<Line>(test.table.labels.size()), class_labels_of(test.table)};
  Losses losses{expected_log_loss(test, none) / best};
  for (int study = 0; study < studies; ++study) {
    const Predictions validation = draw(design, design.exams, generator).table;
    losses.calibrated += expected_log_loss(test, calibrate(validation, every_row(validation))) / best / studies;
  }
  return losses;
}

// Prints the worst for each count of exams.
template <class Check>
void for_each_design(Check check) {
  for (const int exams : {15, 50, 500}) {
    double worst = 0;
    for (const size_t classes : {2, 3, 4, 5}) {
      for (const double signal : {0.5, 1.5, 2.5}) {
        SCOPED_TRACE(fmt::format("{} classes, {} exams, signal {}", classes, exams, signal));
        worst = std::max(worst, check(Design{classes, exams, signal}));
      }
    }
    fmt::print("{} exams: at most {:.3f}\n", exams, worst);
  }
}

TEST(Calibration, CostsACalibratedModelAtMostFivePercent) {
  for_each_design([](Design design) {
    const Losses even = simulate(design);
    design.first = 4;
    const Losses uneven = simulate(design);
    EXPECT_NEAR(uneven.raw, 1, 1e-9);
    const double worse = std::max(even.calibrated, uneven.calibrated);
    EXPECT_LE(worse, 1.05);
    return worse;
  });
}

// The share of the model's excess loss that is left.
double left_of_excess(const Design& design) {
  const Losses losses = simulate(design);
  EXPECT_GT(losses.raw, 1.05);
  const double left = (losses.calibrated - 1) / (losses.raw - 1);
  EXPECT_LE(left, design.exams == 15 ? 0.85 : design.exams == 50 ? 0.6 : 0.15);
  return left;
}

TEST(Calibration, MendsAnOverconfidentModel) {
  for_each_design([](Design design) {
    design.confidence = 3;
    return left_of_excess(design);
  });
}

TEST(Calibration, MendsAnUnderconfidentModel) {
  for (const int exams : {15, 50, 500}) left_of_excess({.classes = 3, .exams = exams, .signal = 2, .confidence = 0.02});
}

TEST(Calibration, UndoesTheBalancingOfClasses) {
  for (const int exams : {15, 50, 500})
    left_of_excess({.classes = 2, .exams = exams, .signal = 1, .first = 4, .balanced = true});
}

TEST(Calibration, TwentyExamsWithoutAMistakeGiveTheTrueClassOverNinetyPercent) {
  for (const size_t classes : {2, 3, 5}) {
    for (const double confidence : {0.001, 0.02, 0.05, 1.0}) {
      std::mt19937_64 generator(classes);
      const Design design{.classes = classes, .exams = 20, .signal = 10, .confidence = confidence};
      const Predictions validation = draw(design, design.exams, generator).table;
      const double loss = expected_log_loss(draw(design, 100, generator), calibrate(validation, every_row(validation)));
      EXPECT_GT(std::exp(-loss), 0.9) << classes << " classes, confidence " << confidence;
    }
  }
}

TEST(Calibration, KeepsTheOrderOfAModelThatIsWorseThanChance) {
  for (const double confidence : {-30.0, -1.0, 0.0}) {
    std::mt19937_64 generator(0);  // NOLINT(bugprone-random-generator-seed): a test must repeat
    const Design design{.classes = 2, .exams = 500, .signal = 2, .confidence = confidence};
    const Predictions table = draw(design, design.exams, generator).table;
    const Calibration calibration = calibrate(table, every_row(table));
    EXPECT_GT(calibration.lines[0].slope, 0);
    EXPECT_NEAR(calibration.probabilities_of({0.0})[0], 0.5, 0.06);
  }
}

}  // namespace
}  // namespace mri
