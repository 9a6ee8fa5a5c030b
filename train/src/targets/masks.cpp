// Masks, alone or beside labels.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "base/internal/files.h"
#include "mri/train/format.h"
#include "train/internal/statistics/mask_figures.h"
#include "train/src/statistics/caveats.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// A row for each class, after the cells `start`: the figures of lesions, or else all others.
void add_mask_rows(const TableRow& start, const std::vector<ClassScore>& scores, bool of_lesions,
                   std::vector<TableRow>& rows) {
  for (const ClassScore& one : scores) {
    if (of_lesions && !one.lesion_f1.value) continue;
    TableRow& row = rows.emplace_back(start + TableRow{one.name});
    if (!of_lesions) row.emplace_back(std::to_string(one.exams));
    for (const MaskFigure& figure : mask_figures()) {
      if ((figure.among != nullptr) == of_lesions) row.push_back(figure_cell(one.*figure.mean));
    }
  }
}

// `prefix` begins the names of their files.
void add_mask_tables(const Segmentations& segmentations, const std::vector<ClassScore>& scores,
                     const std::vector<ModelResult>& models, const std::string& prefix, Findings& findings) {
  Cells head = {"Class", "Exams with it", "Mean Dice"};
  Cells of_lesions = {"Class"};
  for (const MaskFigure& figure : std::span(mask_figures()).subspan(1))
    (figure.among == nullptr ? head : of_lesions).emplace_back(figure.title);
  std::vector<TableRow> all, by_lesion, by_fold;
  add_mask_rows({}, scores, false, all);
  add_mask_rows({}, scores, true, by_lesion);
  findings.tables.push_back(table_of(prefix + "results", "Masks", head, all));
  if (!by_lesion.empty()) findings.details.push_back(table_of(prefix + "lesions", "Lesions", of_lesions, by_lesion));

  for (const ModelResult& model : models) {
    std::vector<size_t> rows;
    for (size_t row = 0; row < segmentations.exams.size(); ++row) {
      if (segmentations.exams[row].fold == model.fold) rows.push_back(row);
    }
    add_mask_rows(fold_cells(model, segmentations.exams), score(rows_of(segmentations, rows)), false, by_fold);
  }
  if (models.size() > 1)
    findings.details.push_back(table_of(prefix + "folds", "Masks by fold", fold_head(models.front()) + head, by_fold));
  for (size_t group = 0; group < segmentations.groups.size(); ++group) {
    const std::string& name = segmentations.groups[group];
    std::vector<TableRow> rows;
    for (const auto& [value, part] : split_by_group(segmentations, group))
      add_mask_rows({value.empty() ? "not given" : value}, score(part), false, rows);
    findings.subgroups.push_back(
        table_of(prefix + "results-by-" + file_name_for(name), "Masks, by " + name, Cells{name} + head, rows));
  }
}

std::vector<Plot> mask_plots(const Segmentations& table) {
  Plot spread{"dice", "The spread of Dice", "Share of the exams, from the worst", "Dice", {}, true};
  Plot volumes{"volumes", "Volumes", "True, in ml", "Predicted, in ml"};
  double largest = 0;
  for (size_t number = 0; number < table.classes.size(); ++number) {
    std::vector<double> dice;
    Curve pairs{
        .name = class_in_words(table.classes[number]), .points = {}, .colour = number, .marked = true, .joined = false};
    for (size_t row = 0; row < table.exams.size(); ++row) {
      if (table.dice[row][number]) dice.push_back(*table.dice[row][number]);
      if (table.figures.empty()) continue;
      const MaskFigures& own = table.figures[row][number];
      if (!own.ml || !own.true_ml) continue;
      pairs.points.push_back({*own.true_ml, *own.ml});
      largest = std::max({largest, *own.true_ml, *own.ml});
    }
    std::ranges::sort(dice);
    Curve sorted{pairs.name, {}, number};
    for (const double own : dice)
      sorted.points.push_back(
          {(static_cast<double>(sorted.points.size()) + 0.5) / static_cast<double>(dice.size()), own});
    if (!dice.empty()) spread.curves.push_back(sorted);
    if (!pairs.points.empty()) volumes.curves.push_back(pairs);
  }
  if (largest > 0) volumes.curves.push_back({"", {{0, 0}, {largest, largest}}, 6, true});
  Plot sure{"confidence", "", "Confidence, which needs no true mask", "Mean Dice"};
  if (const std::optional<double> correlation = confidence_correlation(table)) {
    sure.title = fmt::format("Confidence: rank correlation {:.2f}", *correlation);
    sure.curves.push_back({.name = "", .points = {}, .marked = true, .joined = false});
    const std::vector<std::optional<double>> dice = mean_dice_of(table);
    for (size_t row = 0; row < dice.size(); ++row) {
      if (dice[row] && table.confidence[row]) sure.curves[0].points.push_back({*table.confidence[row], *dice[row]});
    }
  }
  std::vector<Plot> plots = {spread, volumes, sure};
  std::erase_if(plots, [](const Plot& plot) { return plot.curves.empty(); });
  return plots;
}

class MaskTargets : public Targets {
 public:
  void introduce(const Dataset& dataset, Log& log) const override {
    const Manifest& manifest = dataset.manifest;
    const auto has_mask = [&](int exam) {
      return std::ranges::any_of(dataset.stack_masks[exam], [](const StackMask& mask) { return mask.stack.depth > 0; });
    };
    const auto count = std::ranges::count_if(exams_in(manifest, Split::train), has_mask);
    if (count == 0) throw Error("No training exam has a mask.");
    for (const std::string& series : manifest.series) {
      if (!dataset.mask_series.empty() && !find_name(dataset.mask_series, series))
        log.warn(
            fmt::format("Series {} has no column of masks, so nothing is measured in it. To make all series the "
                        "channels of one mask, call that column mask.",
                        series));
    }
    log.note(fmt::format("Masks: classes {}, in {} training exams", fmt::join(dataset.mask_values, ", "), count));
  }

  [[nodiscard]] Scores scores(const RunTables& tables) const override {
    Scores dice;
    for (const ClassScore& one : score(tables.masks.value())) dice.push_back(one.dice.value);
    return dice;
  }

  void report(const RunTables& tables, const std::vector<ModelResult>& models, Findings& findings) const override {
    Segmentations masks = tables.masks.value();
    masks.caveats = findings.caveats;
    findings.caveats = caveats_of(masks);
    const std::vector<ClassScore> scores = score(masks);
    for (const ClassScore& one : scores) {
      findings.lead.push_back(fmt::format("For the masks of {}, the mean Dice was {} in {} exams.",
                                          class_in_words(one.name), rounded(one.dice), one.exams));
    }
    add_mask_tables(masks, scores, models, tables.exams ? "mask-" : "", findings);
    std::ranges::move(mask_plots(masks), std::back_inserter(findings.plots));
    findings.notes.emplace_back(
        "Dice is the overlap of the predicted mask with the true one, from 0 to 1. An exam in which neither has a "
        "class is left out of that class's mean. HD95 is the distance within which 95% of each surface lies from the "
        "other. Surface Dice is the share of both surfaces that is within the tolerance.");
    findings.statistics +=
        "Dice, HD95, surface Dice and errors of volume are means over exams, with Student's 95% intervals from a "
        "jackknife over patients. A lesion is a connected component, and counts as found at an intersection over "
        "union of 0.5. ";
  }

  [[nodiscard]] Cells losses(const FitOptions& /*options*/) const override { return {"cross-entropy plus Dice loss"}; }

  [[nodiscard]] std::string after_training(const FitOptions& options, const RunTables& /*tables*/) const override {
    return fmt::format("Surface Dice had a tolerance of {:g} mm. ",
                       options.masks.surface_tolerance.value_or(default_surface_tolerance));
  }
};

}  // namespace

const Targets& mask_targets() {
  static const MaskTargets targets;
  return targets;
}

}  // namespace mri
