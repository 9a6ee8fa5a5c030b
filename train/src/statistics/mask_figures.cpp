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
  const std::optional<Mean> gap = mean_of_known(gaps, patient_of);
  if (!gap) return result;
  result.other = mean_of_known(theirs, patient_of)->value;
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
  const int64_t ours = std::ranges::count(predicted.values, value);
  if (!truth) return {std::nullopt, {.ml = in_ml(ours)}};
  const int64_t theirs = std::ranges::count(truth->values, value);
  if (ours + theirs == 0) return {std::nullopt, {.ml = in_ml(0), .true_ml = in_ml(0)}};
  int64_t both = 0;
  for (size_t voxel = 0; voxel < predicted.values.size(); ++voxel)
    both += predicted.values[voxel] == value && truth->values[voxel] == value ? 1 : 0;
  const SurfaceMatch surfaces = match_surfaces(predicted, *truth, value, tolerance);
  return {2 * static_cast<double>(both) / static_cast<double>(ours + theirs),
          {surfaces.hd95, surfaces.dice, in_ml(ours), in_ml(theirs)}};
}

const std::array<MaskFigure, 5>& mask_figures() {
  static constexpr std::array<MaskFigure, 5> all = {{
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
  }};
  return all;
}

std::vector<ClassScore> score(const Segmentations& segmentations) {
  const std::vector<int> patient_of = number_patients(segmentations.exams);
  std::vector<ClassScore> scores;
  for (size_t number = 0; number < segmentations.classes.size(); ++number) {
    ClassScore& result = scores.emplace_back(segmentations.classes[number]);
    for (const MaskFigure& figure : mask_figures()) {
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
