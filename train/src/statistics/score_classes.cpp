// The figures of a target with classes as a whole.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "train/src/statistics/auc.h"
#include "train/src/statistics/figures.h"
#include "train/src/statistics/intervals.h"
#include "train/src/statistics/paired.h"

namespace mri {
namespace {

struct Verdict {
  size_t truth, call;
};

// All that the figures need of a confusion matrix, by class.
class Margins {
 public:
  Margins(const Target& target, const std::vector<std::vector<Verdict>>& patients)
      : classes_(target.classes.size()), ordered_(target.ordered) {
    for (const std::vector<Verdict>& own : patients) add(own, 1);
  }

  Jackknife jackknife(double (Margins::*figure)() const, const std::vector<std::vector<Verdict>>& patients) {
    Jackknife result{(this->*figure)()};
    for (const std::vector<Verdict>& own : patients) {
      add(own, -1);
      result.shifts.push_back((this->*figure)() - result.value);
      add(own, 1);
    }
    return result;
  }

  void add(const std::vector<Verdict>& verdicts, double times) {
    for (const auto& [truth, call] : verdicts) {
      classes_[truth].exams += times;
      classes_[call].calls += times;
      classes_[truth].right += truth == call ? times : 0;
      penalty_ += times * penalty(truth, call);
    }
  }

  // Over the classes that occur.
  [[nodiscard]] double balanced_accuracy() const {
    return mean_where_defined([](const Counts& one) { return one.right / one.exams; });
  }

  // Over the classes that occur or are called.
  [[nodiscard]] double macro_f1() const {
    return mean_where_defined([](const Counts& one) { return 2 * one.right / (one.exams + one.calls); });
  }

  [[nodiscard]] double kappa() const {
    double exams = 0, by_chance = 0;
    for (size_t truth = 0; truth < classes_.size(); ++truth) {
      exams += classes_[truth].exams;
      for (size_t call = 0; call < classes_.size(); ++call)
        by_chance += classes_[truth].exams * classes_[call].calls * penalty(truth, call);
    }
    return (by_chance - penalty_ * exams) / by_chance;
  }

 private:
  struct Counts {
    double exams = 0, calls = 0, right = 0;
  };

  [[nodiscard]] double penalty(size_t truth, size_t call) const {
    const double gap = static_cast<double>(truth) - static_cast<double>(call);
    return ordered_ ? gap * gap : std::min(1.0, std::abs(gap));
  }

  [[nodiscard]] double mean_where_defined(double (*of)(const Counts&)) const {
    double sum = 0, count = 0;
    for (const Counts& one : classes_) {
      if (std::isnan(of(one))) continue;
      sum += of(one);
      ++count;
    }
    return sum / count;
  }

  std::vector<Counts> classes_;
  bool ordered_;
  double penalty_ = 0;
};

// How much the exams can tell of a figure that weighs each class the same.
struct Support {
  double exams = 0;     // effective, if all were independent
  double patients = 0;  // effective
  double degrees = 0;
  double widening = 1;
};

Support support_of(const std::vector<std::vector<Verdict>>& patients, size_t classes) {
  std::vector<double> sizes(classes), by_exam, by_patient, variances;
  for (const std::vector<Verdict>& own : patients) {
    for (const Verdict& verdict : own) ++sizes[verdict.truth];
  }
  for (const std::vector<Verdict>& own : patients) {
    double weight = 0;
    for (const Verdict& verdict : own) weight += by_exam.emplace_back(1 / sizes[verdict.truth]);
    by_patient.push_back(weight);
    variances.push_back(weight * weight);
  }
  return {effective_count(by_exam), effective_count(by_patient), degrees_of_freedom(variances)};
}

// Treats a figure that runs from `worst` to 1 as a share, of as many trials as its jackknife implies.
Estimate from_shifts(double value, const std::vector<double>& shifts, const Support& support, double worst = 0) {
  if (std::isnan(value)) return {};
  const double share = std::clamp((value - worst) / (1 - worst), 0.0, 1.0);
  const double variance = jackknife_variance(shifts) / std::pow(1 - worst, 2);
  double count = support.patients;
  if (variance > 1e-20 && share > 0) {
    count = std::min(support.exams, share * (1 - share) / variance) *
            std::pow(normal_quantile / student_quantile(support.degrees), 2);
  }
  const Estimate interval = share_interval(share, count / support.widening);
  return {value, std::min(value, std::lerp(worst, 1, *interval.low)), std::lerp(worst, 1, *interval.high)};
}

// Also sets the widening, which depends on the AUC.
Estimate mean_auc(const ScoredTable& table, const ClassLabels& classes, const std::vector<int>& rows,
                  Support& support) {
  std::vector<Auc> aucs;
  for (const size_t label : classes.labels) {
    if (const Ranking ranking = table.ranking(label, rows); ranking.has_pairs()) aucs.emplace_back(ranking);
  }
  const auto count = static_cast<double>(aucs.size());
  double mean = 0;
  std::vector<double> shifts;
  for (const Auc& ranked : aucs) {
    mean += ranked.value / count;
    shifts.resize(ranked.shifts.size());
    for (size_t patient = 0; patient < shifts.size(); ++patient) shifts[patient] += ranked.shifts[patient] / count;
  }
  support.widening = widening_for_folds(table.ranking(classes.labels[0], rows), aucs.empty() ? 0.5 : mean);
  return aucs.empty() ? Estimate{} : from_shifts(std::min(mean, 1.0), shifts, support);
}

// By patient.
std::vector<std::vector<Verdict>> verdicts_of(const ScoredTable& table, const ClassLabels& classes,
                                              const std::vector<int>& rows) {
  std::unordered_map<int, size_t> numbers;
  std::vector<std::vector<Verdict>> patients;
  for (const int row : rows) {
    const std::vector<float>& truths = table.given().exams[row].labels;
    const size_t truth =
        std::ranges::find_if(classes.labels, [&](size_t label) { return is_positive(truths[label]); }) -
        classes.labels.begin();
    if (truth == classes.labels.size()) continue;
    const size_t patient = numbers.try_emplace(table.patient(row), numbers.size()).first->second;
    patients.resize(numbers.size());
    patients[patient].push_back({truth, table.called_class(row, classes)});
  }
  return patients;
}

TargetScore score_target(const ScoredTable& table, const ClassLabels& classes, const std::vector<int>& rows) {
  const size_t count = classes.labels.size();
  TargetScore score{classes.target, std::vector(count, std::vector<int>(count))};
  const std::vector<std::vector<Verdict>> patients = verdicts_of(table, classes, rows);
  if (patients.empty()) return score;
  std::vector<PatientSum> right;
  for (const std::vector<Verdict>& own : patients) {
    PatientSum& sum = right.emplace_back();
    for (const auto& [truth, call] : own) {
      ++score.confusion[truth][call];
      sum = {sum.sum + (truth == call ? 1 : 0), sum.exams + 1};
    }
  }

  Support support = support_of(patients, count);
  score.auc = mean_auc(table, classes, rows, support);
  score.accuracy = share_over_patients(right, support.widening);
  const auto estimate = [&](double (Margins::*figure)() const, double worst) {
    const Jackknife own = Margins(classes.target, patients).jackknife(figure, patients);
    return from_shifts(own.value, own.shifts, support, worst);
  };
  score.balanced_accuracy = estimate(&Margins::balanced_accuracy, 0);
  score.macro_f1 = estimate(&Margins::macro_f1, 0);
  // What kappa is when grades are called in reverse, or classes of equal size never rightly.
  score.kappa =
      estimate(&Margins::kappa, classes.target.ordered ? -1 : -1 / std::max(1.0, static_cast<double>(count) - 1));
  return score;
}

}  // namespace

FigureDifference compare_kappas(const ScoredTable& ours, const ScoredTable& other, size_t target) {
  const ClassLabels& classes = ours.classes().at(target);
  FigureDifference result{classes.target.name, "kappa"};
  Numbers exams;
  const auto kappa_in = [&](const ScoredTable& table) {
    const auto patients = verdicts_of(table, classes, every_row(table.given()));
    exams.resize(patients.size());
    std::ranges::transform(patients, exams.begin(), [](const auto& own) { return static_cast<double>(own.size()); });
    Jackknife kappa = Margins(classes.target, patients).jackknife(&Margins::kappa, patients);
    if (table.has_folds()) kappa.widening = 2 - std::pow(std::max(0.0, kappa.value), 2);
    return kappa;
  };
  const Jackknife first = kappa_in(ours), second = kappa_in(other);
  test_difference(first, second, degrees_for(exams), result);
  return result;
}

std::vector<TargetScore> score_targets(const ScoredTable& table, const std::vector<int>& rows) {
  std::vector<TargetScore> scores;
  scores.reserve(table.classes().size());
  for (const ClassLabels& classes : table.classes()) scores.push_back(score_target(table, classes, rows));
  return scores;
}

std::vector<TargetScore> score_targets(const Predictions& predictions) {
  return score_targets(ScoredTable(predictions), every_row(predictions));
}

}  // namespace mri
