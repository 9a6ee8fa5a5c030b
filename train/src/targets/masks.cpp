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

// `prefix` begins the names of their files.
Json mask_tables(const Segmentations& segmentations, const std::vector<ModelResult>& models,
                 const std::string& prefix) {
  Cells head = {"Class", "Exams with it", "Mean Dice"};
  Cells of_lesions = {"Class"};
  for (const MaskFigure& figure : std::span(mask_figures()).subspan(1))
    (figure.among == nullptr ? head : of_lesions).emplace_back(figure.title);
  const auto add_rows = [](const Cells& start, const Segmentations& some, std::vector<Cells>& rows) {
    for (const ClassScore& one : score(some)) {
      Cells& row = rows.emplace_back(start + Cells{one.name, std::to_string(one.exams)});
      for (const MaskFigure& figure : mask_figures()) {
        if (figure.among == nullptr) row.push_back(format_estimate(one.*figure.mean));
      }
    }
  };
  std::vector<Cells> all, by_fold;
  add_rows({}, segmentations, all);
  Json tables = Json::array({table_of(prefix + "results", prefix.empty() ? "" : "Masks", head, all)});
  std::vector<Cells> by_lesion;
  for (const ClassScore& one : score(segmentations)) {
    if (one.lesion_f1.value)
      by_lesion.push_back({one.name, format_estimate(one.lesion_recall), format_estimate(one.lesion_precision),
                           format_estimate(one.lesion_f1)});
  }
  if (!by_lesion.empty()) tables.push_back(table_of(prefix + "lesions", "Lesions", of_lesions, by_lesion));
  for (const ModelResult& model : models) {
    std::vector<size_t> rows;
    for (size_t row = 0; row < segmentations.exams.size(); ++row) {
      if (segmentations.exams[row].fold == model.fold) rows.push_back(row);
    }
    add_rows(fold_cells(model, segmentations.exams), rows_of(segmentations, rows), by_fold);
  }
  if (models.size() > 1)
    tables.push_back(table_of(prefix + "folds", "Folds", fold_head(models.front()) + head, by_fold));
  for (size_t group = 0; group < segmentations.groups.size(); ++group) {
    const std::string& name = segmentations.groups[group];
    std::vector<Cells> rows;
    for (const auto& [value, part] : split_by_group(segmentations, group))
      add_rows({value.empty() ? "not given" : value}, part, rows);
    tables.push_back(table_of(prefix + "results-by-" + file_name_for(name), "By " + name, Cells{name} + head, rows));
  }
  return tables;
}

std::vector<Plot> mask_plots(const Segmentations& table) {
  Plot spread{"dice", "The spread of Dice", "Share of the exams, from the worst", "Dice", {}, true};
  Plot volumes{"volumes", "Volumes", "True, in ml", "Predicted, in ml"};
  double largest = 0;
  for (size_t number = 0; number < table.classes.size(); ++number) {
    std::vector<double> dice;
    Curve pairs{.name = table.classes[number], .points = {}, .colour = number, .marked = true, .joined = false};
    for (size_t row = 0; row < table.exams.size(); ++row) {
      if (table.dice[row][number]) dice.push_back(*table.dice[row][number]);
      const MaskFigures& own = table.figures[row][number];
      if (!own.ml || !own.true_ml) continue;
      pairs.points.push_back({*own.true_ml, *own.ml});
      largest = std::max({largest, *own.true_ml, *own.ml});
    }
    std::ranges::sort(dice);
    Curve sorted{table.classes[number], {}, number};
    for (const double own : dice)
      sorted.points.push_back(
          {(static_cast<double>(sorted.points.size()) + 0.5) / static_cast<double>(dice.size()), own});
    if (!dice.empty()) spread.curves.push_back(sorted);
    if (!pairs.points.empty()) volumes.curves.push_back(pairs);
  }
  if (largest > 0) volumes.curves.push_back({"", {{0, 0}, {largest, largest}}, 6, true});
  Plot sure{"confidence", "", "Confidence, which needs no true mask", "Mean Dice", {}, true};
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
    findings.has_masks = true;
    std::ranges::move(mask_plots(masks), std::back_inserter(findings.plots));
    if (!tables.exams) findings.exams = masks.exams.size();
    for (const Json& table : mask_tables(masks, models, tables.exams ? "mask-" : "")) findings.tables.push_back(table);
  }

  [[nodiscard]] Cells losses(const FitOptions& /*options*/) const override { return {"cross-entropy plus Dice loss"}; }

  [[nodiscard]] std::string statistics(const FitOptions& options, const RunTables& /*tables*/) const override {
    return fmt::format(
        "Dice, HD95, surface Dice (within {:g} mm) and errors of volume are means over exams, with Student's 95% "
        "intervals from a jackknife over patients. A lesion is a connected component, and counts as found at an "
        "intersection over union of 0.5. ",
        options.masks.surface_tolerance.value_or(default_surface_tolerance));
  }
};

}  // namespace

const Targets& mask_targets() {
  static const MaskTargets targets;
  return targets;
}

}  // namespace mri
