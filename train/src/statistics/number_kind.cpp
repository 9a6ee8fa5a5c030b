// --regress: a number, such as an age or a volume.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "train/src/statistics/intervals.h"
#include "train/src/statistics/paired.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace number {
namespace {

using Exams = std::vector<OutcomeCase>;

Numbers read(const std::vector<std::string>& names, const std::vector<std::string_view>& cells) {
  if (const std::optional<double> value = parse_number(cells[0]); value && std::abs(*value) < largest_number)
    return {*value};
  if (is_unknown(cells[0])) return {NAN};
  throw Error(fmt::format("has {} in column {}. Use a number or an empty cell, or name the value in --unknown.",
                          shown(cells[0]), shown(names[0])));
}

double median_of(Numbers values) {
  std::ranges::sort(values);
  return std::midpoint(values[values.size() / 2], values[(values.size() - 1) / 2]);
}

// The median, and a deviation that a wild value hardly moves. If no truth is negative, a third: the floor of 0.
Numbers centre_and_scale(const std::vector<Numbers>& truths) {
  constexpr double normal_mad = 0.6745;
  Numbers values;
  for (const Numbers& truth : truths) values.push_back(truth[0]);
  const double centre = median_of(values);
  const bool has_floor = std::ranges::min(values) >= 0;
  for (double& value : values) value = std::abs(value - centre);
  std::erase(values, 0.0);
  if (values.empty()) throw Error(fmt::format("all have the value {}, so there is nothing to learn.", centre));
  Numbers constants = {centre, median_of(values) / normal_mad};
  if (has_floor) constants.push_back(0);
  return constants;
}

LinearDecoding linear(const Numbers& constants) {
  return {{constants[1]}, constants[0], constants.size() > 2 ? constants[2] : NAN};
}

Numbers decode(const Numbers& outputs, const Numbers& constants, const Numbers& /*times*/) {
  const LinearDecoding value = linear(constants);
  return {value(outputs), value.least, NAN};
}

// All that the figures need of some exams. t is the truth and p the prediction, each less its mean over all exams.
struct Sums {
  double count = 0, error = 0, absolute = 0, squared = 0, t = 0, p = 0, tt = 0, pp = 0, tp = 0;

  [[nodiscard]] Sums plus(const Sums& more, double times = 1) const {
    Sums sum = *this;
    for (const auto part : {&Sums::count, &Sums::error, &Sums::absolute, &Sums::squared, &Sums::t, &Sums::p, &Sums::tt,
                            &Sums::pp, &Sums::tp})
      sum.*part += times * more.*part;
    return sum;
  }
  [[nodiscard]] double mae() const { return absolute / count; }
  [[nodiscard]] double bias() const { return error / count; }
  [[nodiscard]] double rmse() const { return std::sqrt(squared / count); }
  [[nodiscard]] double r2() const { return 1 - squared / spread(t, tt); }
  [[nodiscard]] double pearson() const {
    return std::clamp((tp - t * p / count) / std::sqrt(spread(t, tt) * spread(p, pp)), -1.0, 1.0);
  }
  [[nodiscard]] double spread(double sum, double squares) const {
    const double result = squares - sum * sum / count;
    return result > 1e-12 * squares ? result : NAN;
  }
};

class Agreement {
 public:
  explicit Agreement(const Exams& cases) : patients_(count_patients(cases)), in_folds_(in_several_folds(cases)) {
    double mean_truth = 0, mean_predicted = 0;
    for (const OutcomeCase& one : cases) {
      mean_truth += one.truth[0] / static_cast<double>(cases.size());
      mean_predicted += one.predicted[0] / static_cast<double>(cases.size());
    }
    for (const OutcomeCase& one : cases) {
      const double error = one.predicted[0] - one.truth[0];
      const double t = one.truth[0] - mean_truth, p = one.predicted[0] - mean_predicted;
      const Sums own{1, error, std::abs(error), error * error, t, p, t * t, p * p, t * p};
      patients_[one.patient] = patients_[one.patient].plus(own);
      all_ = all_.plus(own);
    }
  }

  // `of_link` says whether the figure measures the link between scans and truths, which folds count from both ends.
  [[nodiscard]] Jackknife of(double (Sums::*figure)() const, bool of_link) const {
    Jackknife result{(all_.*figure)()};
    for (const Sums& own : patients_) result.shifts.push_back((all_.plus(own, -1).*figure)() - result.value);
    if (const double r = all_.pearson(); of_link && in_folds_) result.widening = r > 0 ? 2 - r * r : 2;
    return result;
  }

 private:
  Sums all_;
  std::vector<Sums> patients_;
  bool in_folds_;
};

Estimate coverage(const Exams& cases) {
  std::vector<PatientSum> patients(count_patients(cases));
  for (const OutcomeCase& one : cases) {
    if (std::isnan(one.predicted[1]) || std::isnan(one.predicted[2])) continue;
    patients[one.patient].sum += one.predicted[1] <= one.truth[0] && one.truth[0] <= one.predicted[2] ? 1 : 0;
    ++patients[one.patient].exams;
  }
  return share_over_patients(std::move(patients));
}

// Each interval is symmetric on a scale where the figure has no bound: a logarithm, or Fisher's z.
std::vector<Figure> figures(const Exams& cases) {
  const Agreement agreement(cases);
  const double degrees = degrees_for(cases);
  const auto estimate = [&](double (Sums::*figure)() const, bool of_link, double (*moved)(double value, double by)) {
    const Jackknife own = agreement.of(figure, of_link);
    if (!std::isfinite(own.value)) return Estimate{};
    const double reach = reach_of(own, degrees);
    const double low = moved(own.value, -reach), high = moved(own.value, reach);
    return std::isfinite(low) && std::isfinite(high) ? Estimate{own.value, low, high} : Estimate{own.value};
  };
  const auto above_0 = [](double value, double by) { return value * std::exp(by / value); };
  const auto below_1 = [](double value, double by) { return 1 - (1 - value) * std::exp(-by / (1 - value)); };
  const auto within_1 = [](double r, double by) { return std::tanh(std::atanh(r) + by / (1 - r * r)); };
  return {{"mae", estimate(&Sums::mae, false, above_0), "MAE"},
          {"rmse", estimate(&Sums::rmse, false, above_0), "RMSE"},
          {"r2", estimate(&Sums::r2, true, below_1), "R\u00b2"},
          {"pearson", estimate(&Sums::pearson, true, within_1), "Pearson's r"},
          {"bias", estimate(&Sums::bias, false, [](double value, double by) { return value + by; }), "Bias"},
          {"coverage", coverage(cases), "Coverage of the 90% intervals"}};
}

std::vector<Plot> plots(const Exams& cases) {
  if (cases.size() < 2) return {};
  Curve pairs{.name = "", .points = {}, .marked = true, .joined = false};
  Curve gaps = pairs;
  const auto count = static_cast<double>(cases.size());
  double low = INFINITY, high = -INFINITY, bias = 0, squares = 0;
  for (const OutcomeCase& one : cases) {
    const double truth = one.truth[0], predicted = one.predicted[0];
    pairs.points.push_back({truth, predicted});
    gaps.points.push_back({std::midpoint(truth, predicted), predicted - truth});
    low = std::min({low, truth, predicted});
    high = std::max({high, truth, predicted});
    bias += (predicted - truth) / count;
  }
  for (const auto& [mean, gap] : gaps.points) squares += (gap - bias) * (gap - bias);
  const double reach = normal_quantile * std::sqrt(squares / (count - 1));
  const auto level = [&](std::string name, double at, bool dashed) {
    return Curve{std::move(name), {{low, at}, {high, at}}, 1, dashed};
  };
  return {
      {"predicted", "Predicted against true", "True", "Predicted", {pairs, {"", {{low, low}, {high, high}}, 6, true}}},
      {"bland-altman",
       "Bland-Altman",
       "Mean of predicted and true",
       "Predicted \u2212 true",
       {gaps, level(fmt::format("Bias {:.3g}", bias), bias, false),
        level(fmt::format("95% limits of agreement, {:.3g} to {:.3g}", bias - reach, bias + reach), bias - reach, true),
        level("", bias + reach, true)}}};
}

}  // namespace
}  // namespace number

TargetKind number_kind() {
  return {
      .name = "regress",
      .placeholder = "A,B",
      .help = "Columns that hold a number to predict, such as an age or a volume",
      .predicted_columns = {"_value", "_low", "_high"},
      .has_interval = true,
      .read = number::read,
      .fit_constants = number::centre_and_scale,
      .goals = [](const Numbers& truth,
                  const Numbers& scaling) { return std::vector<Goal>{{(truth[0] - scaling[0]) / scaling[1]}}; },
      .loss = OutputLoss::huber,
      .loss_name = "Huber's loss on numbers that were scaled by the training exams",
      .decode = number::decode,
      .linear = number::linear,
      .figures = number::figures,
      .headline = [](const number::Exams& cases) { return number::Agreement(cases).of(&number::Sums::mae, true); },
      .metric = "MAE",
      .higher_is_better = false,
      .to_maximise = [](double error, const Numbers& scaling) { return 1 / (1 + error / (0.8 * scaling[1])); },
      .plots = number::plots,
      .methods =
          "Each predicted number has a 90% split conformal interval, from the errors of other validation "
          "patients. ",
      .statistics = "The figures of numbers have Student's 95% intervals from a jackknife over patients. ",
  };
}

}  // namespace mri
