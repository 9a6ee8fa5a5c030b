#include "train/src/statistics/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "mri/volumes/error.h"

namespace mri {
namespace {

std::vector<int> every_row(const Predictions& predictions) {
  std::vector<int> rows(predictions.exams.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

Ranking::Ranking(const Predictions& predictions, size_t label) : Ranking(predictions, label, every_row(predictions)) {}

Ranking::Ranking(const Predictions& predictions, size_t label, const std::vector<int>& rows) {
  std::unordered_map<std::string_view, int> numbers(rows.size());
  for (const int row : rows) {
    const Exam& exam = predictions.exams[row];
    const bool positive = is_positive(exam.labels.at(label));
    if (!positive && !is_negative(exam.labels[label])) continue;
    ++(positive ? positives : negatives);
    const int patient = exam.patient.empty() ? patients : numbers.try_emplace(exam.patient, patients).first->second;
    patients = std::max(patients, patient + 1);
    cases.push_back({predictions.probabilities.at(row).at(label), predictions.logits.at(row).at(label),
                     static_cast<int>(cases.size()), patient, positive});
    if (std::isnan(cases.back().probability) || std::isnan(cases.back().logit))
      throw Error(fmt::format("Exam {} has no prediction for {}.", exam.id, predictions.labels[label]));
  }
  const auto score_of = [](const Case& one) { return std::pair(one.probability, one.logit); };
  std::ranges::sort(cases, {}, score_of);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i == 0 || score_of(cases[i]) != score_of(cases[i - 1])) tie_starts.push_back(i);
  }
  tie_starts.push_back(cases.size());
}

std::vector<Cut> cuts_of(const Ranking& ranking) {
  std::vector<Cut> cuts;
  Cut cut{};
  for (size_t i = ranking.ties(); i-- > 0;) {
    for (const Ranking::Case& one : ranking.tie(i)) ++(one.positive ? cut.true_positives : cut.false_positives);
    cut.probability = ranking.tie(i).front().probability;
    cuts.push_back(cut);
  }
  return cuts;
}

std::vector<CalibrationBin> calibration_bins(const Ranking& ranking, int bins) {
  std::vector<CalibrationBin> sums(bins);
  for (size_t i = 0; i < ranking.ties(); ++i) {
    CalibrationBin& bin = sums[ranking.tie_starts[i] * bins / ranking.cases.size()];
    for (const Ranking::Case& one : ranking.tie(i))
      bin = {bin.probability + one.probability, bin.frequency + (one.positive ? 1 : 0), bin.count + 1};
  }
  std::erase_if(sums, [](const CalibrationBin& bin) { return bin.count == 0; });
  for (CalibrationBin& bin : sums) bin = {bin.probability / bin.count, bin.frequency / bin.count, bin.count};
  return sums;
}

}  // namespace mri
