// --survival: a time to an event, learned as the hazard in each of a few intervals.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/internal/distributions.h"
#include "train/src/statistics/calibration.h"
#include "train/src/statistics/intervals.h"
#include "train/src/statistics/paired.h"
#include "train/src/statistics/survival.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace survival {
namespace {

using Exams = std::vector<OutcomeCase>;

constexpr size_t most_intervals = 10;
constexpr size_t events_an_interval = 5;

Numbers read(const std::vector<std::string>& names, const std::vector<std::string_view>& cells) {
  const std::optional<double> time = is_unknown(cells[0]) ? NAN : parse_number(cells[0]);
  if (!time || *time < 0 || *time >= largest_number) {
    throw Error(
        fmt::format("has {} in column {}. Use a time of 0 or more, as a number, or name the value in --unknown.",
                    shown(cells[0]), shown(names[0])));
  }
  const std::optional<float> event = parse_label(cells[1], {});
  if (!event) {
    throw Error(fmt::format("has {} in column {}. Use 1 for the event, 0 for the end of follow-up, or an empty cell.",
                            shown(cells[1]), shown(names[1])));
  }
  return {*time, *event};
}

// The constants are the longest follow-up, and then each interval's end and the logit of its hazard in training.
class Intervals {
 public:
  explicit Intervals(const Numbers& constants) : constants_(constants) {}

  [[nodiscard]] size_t count() const { return constants_.size() / 2; }
  [[nodiscard]] double follow_up() const { return constants_.at(0); }
  [[nodiscard]] double baseline(size_t interval) const { return constants_[2 + 2 * interval]; }

  // The share of an interval that lies before `time`.
  [[nodiscard]] double passed(size_t interval, double time) const {
    const double start = interval == 0 ? 0 : end(interval - 1);
    return time >= end(interval) ? 1 : time <= start ? 0 : (time - start) / (end(interval) - start);
  }

  // An exam that is censored within an interval counts for the share that it was seen to survive.
  [[nodiscard]] std::vector<Goal> goals(const Numbers& truth) const {
    std::vector<Goal> result(most_intervals, {0, 0});
    for (size_t interval = 0; interval < count(); ++interval) {
      const bool ends_here = truth[1] > 0 && truth[0] <= end(interval);
      result[interval] = {ends_here ? 1.0 : 0.0, ends_here ? 1 : passed(interval, truth[0]), baseline(interval)};
      if (ends_here) break;
    }
    return result;
  }

 private:
  [[nodiscard]] double end(size_t interval) const { return constants_[1 + 2 * interval]; }

  const Numbers& constants_;
};

// With about as many events in each.
Numbers fit_intervals(const std::vector<Numbers>& truths) {
  Numbers events;
  for (const Numbers& truth : truths) {
    if (truth[1] > 0) events.push_back(truth[0]);
  }
  if (events.empty()) throw Error("have no event, so there is nothing to learn. An event is a 1 in its second column.");
  std::ranges::sort(events);
  Numbers constants = {std::ranges::max(truths)[0]};
  const size_t wanted = std::clamp<size_t>(events.size() / events_an_interval, 1, most_intervals);
  for (size_t interval = 1; interval <= wanted; ++interval) {
    const double end = events[interval * events.size() / wanted - 1];
    if (interval == 1 || end > constants[constants.size() - 2]) constants.insert(constants.end(), {end, 0});
  }
  // Half an exam on each side keeps the logit finite where all that are left have the event.
  std::vector<std::array<double, 2>> sides(most_intervals, {0.5, 0.5});
  for (const Numbers& truth : truths) {
    auto own = sides.begin();
    for (const Goal& goal : Intervals(constants).goals(truth)) (own++)->at(goal.target > 0 ? 1 : 0) += goal.weight;
  }
  for (size_t interval = 0; interval < Intervals(constants).count(); ++interval)
    constants[2 + 2 * interval] = std::log(sides[interval][1] / sides[interval][0]);
  return constants;
}

// The risk is the log odds ratio of the hazard against the training exams', so it means the same in every fold.
// The risk is the mean over the intervals that the training exams fill.
LinearDecoding linear(const Numbers& constants) {
  const size_t count = Intervals(constants).count();
  return {Numbers(count, 1 / static_cast<double>(count))};
}

Numbers decode(const Numbers& outputs, const Numbers& constants, const Numbers& times) {
  const Intervals intervals(constants);
  Numbers predicted = {linear(constants)(outputs)};
  for (const double time : times) {
    double& alive = predicted.emplace_back(time > intervals.follow_up() ? NAN : 1);
    for (size_t interval = 0; interval < intervals.count(); ++interval)
      alive *= std::pow(sigmoid(-outputs[interval] - intervals.baseline(interval)), intervals.passed(interval, time));
  }
  return predicted;
}

// Up to the median risk, and above it. No truth has a say in that cut.
std::array<Exams, 2> risk_groups(Exams cases) {
  if (cases.empty()) return {};
  const auto risk = [](const OutcomeCase& one) { return one.predicted[0]; };
  std::ranges::sort(cases, {}, risk);
  const auto cut = std::ranges::upper_bound(cases, risk(cases[(cases.size() - 1) / 2]), {}, risk);
  return {Exams(cases.begin(), cut), Exams(cut, cases.end())};
}

Estimate log_rank_p(const std::array<Exams, 2>& groups) {
  const double chi_square = log_rank(groups[0], groups[1]);
  return {chi_squared_p(chi_square, 1)};
}

std::vector<Figure> figures(const Exams& cases) {
  const Jackknife own = concordance(cases);
  Numbers events(count_patients(cases));
  for (const OutcomeCase& one : cases) events[one.patient] += one.truth[1];
  // Each pair holds an event, so it is their count that limits what is known.
  const Estimate estimate =
      std::isnan(own.value) ? Estimate{} : on_logit_scale(own.value, reach_of(own, degrees_for(events)));
  return {{"concordance", estimate, "Concordance"},
          {"events", {std::accumulate(events.begin(), events.end(), 0.0)}, "Events"},
          {"logrank_p", log_rank_p(risk_groups(cases)), "Log-rank p"}};
}

std::vector<Plot> plots(const Exams& cases) {
  const std::array<Exams, 2> groups = risk_groups(cases);
  const std::optional<double> p = log_rank_p(groups).value;
  Plot plot{"kaplan-meier", "Kaplan-Meier", "Time", "Share without the event"};
  for (const size_t group : {0, 1}) {
    if (groups.at(group).empty()) continue;
    const std::string name =
        fmt::format("{}, {} exams{}", group == 0 ? "Lower risk" : "Higher risk", groups.at(group).size(),
                    group == 1 && p ? fmt::format("; log-rank p = {:.2g}", *p) : "");
    plot.curves.push_back({name, kaplan_meier(groups.at(group)), group});
  }
  plot.from_zero = true;
  return {plot};
}

}  // namespace
}  // namespace survival

TargetKind survival_kind() {
  return {
      .name = "survival",
      .placeholder = "TIME,EVENT",
      .help = "A time, and whether the event (1) or the end of follow-up (0) came then",
      .truth_columns = {"_true", "_event"},
      .predicted_columns = {"_risk"},
      .timed_column = "_survival_",
      .read = survival::read,
      .is_time_to_event = true,
      .fit_constants = survival::fit_intervals,
      .outputs = survival::most_intervals,
      .share_a_score = true,
      .goals = [](const Numbers& truth,
                  const Numbers& constants) { return survival::Intervals(constants).goals(truth); },
      .loss = OutputLoss::logistic,
      .loss_name = "the negative log-likelihood of discrete-time hazards",
      .decode = survival::decode,
      .linear = survival::linear,
      .figures = survival::figures,
      .headline = concordance,
      .metric = "Concordance",
      .to_maximise = [](double value, const Numbers& /*constants*/) { return value; },
      .informs = [](const Numbers& truth) { return truth[1] > 0; },
      .informing = "events",
      .plots = survival::plots,
      .methods =
          "Hazards had proportional odds in up to ten intervals, cut at quantiles of the training exams' event "
          "times. ",
      .statistics =
          "Harrell's concordance has a 95% interval from a jackknife over patients. The log-rank test "
          "compares the exams above the median risk with the rest, and takes exams as independent. ",
  };
}

}  // namespace mri
