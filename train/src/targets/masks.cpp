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
  for (const MaskFigure& figure : std::span(mask_figures()).subspan(1)) head.emplace_back(figure.title);
  const auto add_rows = [](const Cells& start, const Segmentations& some, std::vector<Cells>& rows) {
    for (const ClassScore& one : score(some)) {
      Cells& row = rows.emplace_back(start + Cells{one.name, std::to_string(one.exams)});
      for (const MaskFigure& figure : mask_figures()) row.push_back(format_estimate(one.*figure.mean));
    }
  };
  std::vector<Cells> all, by_fold;
  add_rows({}, segmentations, all);
  Json tables = Json::array({table_of(prefix + "results", prefix.empty() ? "" : "Masks", head, all)});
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
    if (!tables.exams) findings.exams = masks.exams.size();
    for (const Json& table : mask_tables(masks, models, tables.exams ? "mask-" : "")) findings.tables.push_back(table);
  }

  [[nodiscard]] Cells losses(const FitOptions& /*options*/) const override { return {"cross-entropy plus Dice loss"}; }

  [[nodiscard]] std::string statistics(const FitOptions& options, const RunTables& /*tables*/) const override {
    return fmt::format(
        "Dice, HD95, surface Dice (within {:g} mm) and errors of volume are means over exams, with Student's 95% "
        "intervals from a jackknife over patients. ",
        options.masks.surface_tolerance.value_or(default_surface_tolerance));
  }
};

}  // namespace

const Targets& mask_targets() {
  static const MaskTargets targets;
  return targets;
}

}  // namespace mri
