#include "train/internal/statistics/mask_figures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>

#include "mri/base/error.h"
#include "train/src/statistics/intervals.h"
#include "train/src/statistics/paired.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using Maybe = std::optional<double>;

double voxel_ml(const Grid& grid) {
  const Eigen::Map<const Eigen::Matrix<double, 3, 4, Eigen::RowMajor>> affine(grid.affine[0].data());
  return std::abs(affine.leftCols<3>().determinant()) / 1000;
}

Maybe volume_gap(Maybe /*dice*/, const MaskFigures& own) {
  return own.ml && own.true_ml && *own.ml + *own.true_ml > 0 ? Maybe(*own.ml - *own.true_ml) : std::nullopt;
}

Maybe found_lesions(Maybe /*dice*/, const MaskFigures& own) { return own.found_lesions; }

MaskFigures figures_at(const Segmentations& table, size_t row, size_t number) {
  return table.figures.empty() ? MaskFigures{} : table.figures[row][number];
}

Maybe value_at(const Segmentations& table, size_t row, size_t number, const MaskFigure& figure) {
  return figure.of(table.dice[row][number], figures_at(table, row, number));
}

// `values` and `patient_of` are by exam.
std::optional<Mean> mean_of_known(const std::vector<Maybe>& values, const std::vector<int>& patient_of) {
  if (std::ranges::none_of(values, &Maybe::has_value)) return std::nullopt;
  std::vector<PatientSum> patients(patient_of.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if (!values[row]) continue;
    patients[patient_of[row]].sum += *values[row];
    ++patients[patient_of[row]].exams;
  }
  return mean_over_patients(std::move(patients));
}

Estimate with_interval(const Mean& mean, double lowest, double highest) {
  const double reach = student_quantile(mean.degrees) * std::sqrt(mean.variance);
  if (std::isnan(reach)) return {mean.value};
  return {mean.value, std::max(lowest, mean.value - reach), std::min(highest, mean.value + reach)};
}

// Tied values share their mean rank.
Eigen::VectorXd centred_ranks(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  Eigen::VectorXd ranks(values.size());
  for (Eigen::Index place = 0; place < ranks.size(); ++place) {
    const auto [first, end] = std::ranges::equal_range(sorted, values[place]);
    ranks[place] = static_cast<double>((first - sorted.begin()) - (sorted.end() - end));
  }
  return ranks;
}

// By patient, for a figure with MaskFigure::among.
std::vector<PatientSum> lesions_by_patient(const Segmentations& table, size_t number, const MaskFigure& figure,
                                           const std::vector<int>& patient_of) {
  std::vector<PatientSum> patients(patient_of.size());
  for (size_t row = 0; row < patient_of.size(); ++row) {
    const Maybe found = value_at(table, row, number, figure), among = figure.among(figures_at(table, row, number));
    if (!found || !among) continue;
    patients[patient_of[row]].sum += *found;
    patients[patient_of[row]].exams += *among;
  }
  return patients;
}

// The two shares are of different lesions, so each patient is left out of both in turn.
std::optional<Mean> gap_between_shares(const std::array<std::vector<PatientSum>, 2>& sides) {
  std::array<PatientSum, 2> all;
  for (const size_t side : {0, 1}) {
    for (const PatientSum& own : sides.at(side))
      all.at(side) = {all.at(side).sum + own.sum, all.at(side).exams + own.exams};
  }
  const auto gap_without = [&](const PatientSum& one, const PatientSum& other) {
    return (all[0].sum - one.sum) / (all[0].exams - one.exams) -
           (all[1].sum - other.sum) / (all[1].exams - other.exams);
  };
  const double gap = gap_without({}, {});
  if (std::isnan(gap)) return std::nullopt;
  std::vector<double> shifts;
  for (size_t patient = 0; patient < sides[0].size(); ++patient) {
    if (sides[0][patient].exams + sides[1][patient].exams > 0)
      shifts.push_back(gap_without(sides[0][patient], sides[1][patient]) - gap);
  }
  return Mean{gap, jackknife_variance(shifts), static_cast<double>(shifts.size()) - 1};
}

// Of two tables with the same exams in the same order, over those that have the figure in both.
FigureDifference paired_difference(const Segmentations& ours, size_t number, const Segmentations& other,
                                   size_t other_number, const MaskFigure& figure) {
  std::vector<Maybe> theirs(ours.exams.size()), gaps(ours.exams.size());
  for (size_t row = 0; row < gaps.size(); ++row) {
    Maybe one = value_at(ours, row, number, figure), two = value_at(other, row, other_number, figure);
    // Where the truth lacks a class, a table that rightly lacks it too has no overlap to show, and is perfect.
    if (figure.highest == 1 && one && !other.dice[row][other_number] && figures_at(other, row, other_number).true_ml)
      two = 1;
    if (figure.highest == 1 && two && !ours.dice[row][number] && figures_at(ours, row, number).true_ml) one = 1;
    if (!one || !two) continue;
    theirs[row] = two;
    gaps[row] = *one - *two;
  }
  FigureDifference result{ours.classes[number], figure.key};
  const std::vector<int> patient_of = number_patients(ours.exams);
  std::array<std::vector<PatientSum>, 2> lesions;
  if (figure.among != nullptr)
    lesions = {lesions_by_patient(ours, number, figure, patient_of),
               lesions_by_patient(other, other_number, figure, patient_of)};
  const std::optional<Mean> gap =
      figure.among != nullptr ? gap_between_shares(lesions) : mean_of_known(gaps, patient_of);
  if (!gap) return result;
  result.other =
      figure.among != nullptr ? mean_over_patients(lesions[1]).value : mean_of_known(theirs, patient_of)->value;
  result.ours = *result.other + gap->value;
  result.difference = with_interval(*gap, -INFINITY, INFINITY);
  if (gap->variance > 0) result.p_value = student_p(gap->value / std::sqrt(gap->variance), gap->degrees);
  if (gap->variance == 0 && gap->value == 0) result.p_value = 1;
  return result;
}

void check_true_volumes(const Segmentations& ours, size_t number, const Segmentations& other, size_t other_number) {
  for (size_t row = 0; row < ours.exams.size(); ++row) {
    const Maybe one = figures_at(ours, row, number).true_ml, two = figures_at(other, row, other_number).true_ml;
    // Another tool may have rounded it.
    if (one && two && std::abs(*one - *two) > 0.01 + 0.01 * *one) {
      throw Error(fmt::format("The tables disagree about exam {}: {}_true_ml is {:g} in one and {:g} in the other.",
                              shown(ours.exams[row].id), ours.classes[number], *one, *two));
    }
  }
}

}  // namespace

std::optional<double> volume_in_ml(const Grid& grid, int64_t voxels) {
  return grid.has_spacing ? Maybe(static_cast<double>(voxels) * voxel_ml(grid)) : std::nullopt;
}

MeasuredClass measure_class(const LabelMap& predicted, const std::optional<LabelMap>& truth, int value,
                            double tolerance) {
  const auto in_ml = [&](int64_t voxels) { return volume_in_ml(predicted.grid, voxels); };
  MaskFigures figures{.ml = in_ml(std::ranges::count(predicted.values, value))};
  const bool is_whole = truth && std::ranges::count(truth->values, unknown_voxel) == 0;
  if (is_whole) {
    const LesionCounts counts = match_lesions(predicted, *truth, value);
    std::tie(figures.lesions, figures.true_lesions, figures.found_lesions) =
        std::tuple(counts.predicted, counts.truth, counts.found);
  } else {
    figures.lesions = find_pieces(predicted, value, Joined::by_corners).size();
  }
  if (!truth) return {std::nullopt, figures};
  LabelMap where_known = is_whole ? LabelMap() : predicted;
  for (size_t voxel = 0; voxel < where_known.values.size(); ++voxel) {
    if (truth->values[voxel] == unknown_voxel) where_known.values[voxel] = unknown_voxel;
  }
  const LabelMap& scored = is_whole ? predicted : where_known;
  const int64_t ours = std::ranges::count(scored.values, value), theirs = std::ranges::count(truth->values, value);
  if (is_whole) figures.true_ml = in_ml(theirs);
  if (ours + theirs == 0) return {std::nullopt, figures};
  int64_t both = 0;
  for (size_t voxel = 0; voxel < scored.values.size(); ++voxel)
    both += scored.values[voxel] == value && truth->values[voxel] == value ? 1 : 0;
  const SurfaceMatch surfaces = match_surfaces(scored, *truth, value, tolerance);
  figures.hd95 = surfaces.hd95;
  figures.surface_dice = surfaces.dice;
  return {2 * static_cast<double>(both) / static_cast<double>(ours + theirs), figures};
}

MeasuredClass measure_region(const LabelMap& predicted, const std::optional<LabelMap>& truth,
                             const std::vector<int>& values, double tolerance) {
  if (values.size() == 1) return measure_class(predicted, truth, values.front(), tolerance);
  const auto joined = [&](LabelMap map) {
    for (int16_t& value : map.values)
      value = value > 0 ? static_cast<int16_t>(std::ranges::count(values, value)) : value;
    return map;
  };
  return measure_class(joined(predicted), truth ? std::optional(joined(*truth)) : std::nullopt, 1, tolerance);
}

std::vector<Maybe> mean_dice_of(const Segmentations& table) {
  std::vector<Maybe> means;
  for (const std::vector<Maybe>& row : table.dice) {
    Maybe& mean = means.emplace_back();
    double count = 0;
    for (const Maybe dice : row) mean = dice ? std::lerp(mean.value_or(0), *dice, 1 / ++count) : mean;
  }
  return means;
}

std::optional<double> confidence_correlation(const Segmentations& segmentations) {
  const std::vector<Maybe> dice = mean_dice_of(segmentations);
  std::vector<double> expected, reached;
  for (size_t row = 0; row < segmentations.confidence.size(); ++row) {
    if (!dice[row] || !segmentations.confidence[row]) continue;
    expected.push_back(*segmentations.confidence[row]);
    reached.push_back(*dice[row]);
  }
  const Eigen::VectorXd one = centred_ranks(expected), other = centred_ranks(reached);
  const double correlation = one.dot(other) / (one.norm() * other.norm());
  return expected.size() >= 3 && std::isfinite(correlation) ? Maybe(correlation) : std::nullopt;
}

const std::array<MaskFigure, 8>& mask_figures() {
  static constexpr std::array<MaskFigure, 8> all = {{
      {"dice", "Dice", &ClassScore::dice, [](Maybe dice, const MaskFigures& /*own*/) { return dice; }, 0, 1},
      {"hd95", "HD95 in mm", &ClassScore::hd95, [](Maybe /*dice*/, const MaskFigures& own) { return own.hd95; }, 0,
       INFINITY},
      {"surface_dice", "Surface Dice", &ClassScore::surface_dice,
       [](Maybe /*dice*/, const MaskFigures& own) { return own.surface_dice; }, 0, 1},
      {"volume_error", "Error of volume in ml", &ClassScore::volume_error,
       [](Maybe dice, const MaskFigures& own) {
         const Maybe gap = volume_gap(dice, own);
         return gap ? Maybe(std::abs(*gap)) : gap;
       },
       0, INFINITY},
      {"volume_bias", "Bias of volume in ml", &ClassScore::volume_bias, volume_gap, -INFINITY, INFINITY},
      {"lesion_recall", "Recall of lesions", &ClassScore::lesion_recall, found_lesions, 0, 1,
       [](const MaskFigures& own) { return own.true_lesions; }},
      {"lesion_precision", "Precision of lesions", &ClassScore::lesion_precision, found_lesions, 0, 1,
       [](const MaskFigures& own) { return own.lesions; }},
      {"lesion_f1", "F1 of lesions", &ClassScore::lesion_f1, found_lesions, 0, 1,
       [](const MaskFigures& own) {
         return own.lesions && own.true_lesions ? Maybe((*own.lesions + *own.true_lesions) / 2) : std::nullopt;
       }},
  }};
  return all;
}

std::vector<ClassScore> score(const Segmentations& segmentations) {
  const std::vector<int> patient_of = number_patients(segmentations.exams);
  std::vector<ClassScore> scores;
  for (size_t number = 0; number < segmentations.classes.size(); ++number) {
    ClassScore& result = scores.emplace_back(segmentations.classes[number]);
    for (const MaskFigure& figure : mask_figures()) {
      if (figure.among != nullptr) {
        result.*figure.mean = share_over_patients(lesions_by_patient(segmentations, number, figure, patient_of));
        continue;
      }
      std::vector<Maybe> values(patient_of.size());
      for (size_t row = 0; row < values.size(); ++row) values[row] = value_at(segmentations, row, number, figure);
      if (const std::optional<Mean> mean = mean_of_known(values, patient_of))
        result.*figure.mean = with_interval(*mean, figure.lowest, figure.highest);
    }
    for (size_t row = 0; row < patient_of.size(); ++row) {
      const MaskFigures own = figures_at(segmentations, row, number);
      result.exams += segmentations.dice[row][number] ? 1 : 0;
      result.one_sided += own.surface_dice && !own.hd95 ? 1 : 0;
    }
  }
  return scores;
}

Segmentations rows_of(const Segmentations& table, const std::vector<size_t>& rows) {
  Segmentations some{.classes = table.classes, .groups = table.groups};
  for (const size_t row : rows) {
    some.exams.push_back(table.exams[row]);
    some.dice.push_back(table.dice[row]);
    if (!table.figures.empty()) some.figures.push_back(table.figures[row]);
    if (!table.confidence.empty()) some.confidence.push_back(table.confidence[row]);
    if (const auto note = table.notes.find(table.exams[row].id); note != table.notes.end()) some.notes.insert(*note);
  }
  return some;
}

std::map<std::string, Segmentations> split_by_group(const Segmentations& table, size_t group) {
  std::map<std::string, std::vector<size_t>> rows;
  for (size_t row = 0; row < table.exams.size(); ++row) rows[table.exams[row].groups.at(group)].push_back(row);
  std::map<std::string, Segmentations> parts;
  for (const auto& [value, own] : rows) parts[value] = rows_of(table, own);
  return parts;
}

MaskComparison compare(const Segmentations& ours, const Segmentations& other) {
  const PairedRows pairs = pair_by_id(ours.exams, other.exams);
  MaskComparison result{rows_of(ours, pairs.ours), {}, pairs.only_ours, pairs.only_other};
  const Segmentations paired = rows_of(other, pairs.other);
  for (size_t row = 0; row < paired.exams.size(); ++row) {
    if (Exam& exam = result.shared.exams[row]; exam.patient == exam.id) exam.patient = paired.exams[row].patient;
  }
  result.shared.caveats = pairs.caveats_with(ours.caveats, other.caveats);
  for (size_t number = 0; number < ours.classes.size(); ++number) {
    std::vector<FigureDifference>& differences = result.classes.emplace_back();
    const std::optional<size_t> place = find_name(other.classes, ours.classes[number]);
    if (!place) continue;
    check_true_volumes(result.shared, number, paired, *place);
    for (const MaskFigure& figure : mask_figures())
      differences.push_back(paired_difference(result.shared, number, paired, *place, figure));
  }
  if (std::ranges::all_of(result.classes, &std::vector<FigureDifference>::empty)) {
    throw Error(fmt::format("The tables share no class: one has {}, and the other {}.", fmt::join(ours.classes, ", "),
                            fmt::join(other.classes, ", ")));
  }
  return result;
}

}  // namespace mri
