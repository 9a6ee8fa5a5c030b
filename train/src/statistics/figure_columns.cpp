#include "train/internal/statistics/figure_columns.h"

#include "mri/train/target_kinds.h"
#include "train/internal/statistics/predictions.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

std::vector<std::string> figure_names_of_masks(const Table& table) {
  std::vector<std::string> names = {confidence_column};
  for (const std::string& name : read_segmentations(table.file()).classes) {
    names.push_back(name + "_dice");
    for (const auto& [suffix, figure] : mask_figure_columns) names.push_back(name + suffix);
  }
  return names;
}

std::vector<std::string> figure_names_of_predictions(const Table& table) {
  const Predictions predictions = read_predictions(table.file());
  std::vector<std::string> names;
  for (const std::string& label : predictions.labels) {
    for (const char* suffix : {"_true", "_logit", "_prob", "_call", "_threshold"}) names.push_back(label + suffix);
  }
  for (const Target& target : predictions.targets) {
    if (target.ordered && !target.classes.empty()) names.push_back(target.name + grade_suffix);
  }
  for (const Outcome& outcome : predictions.outcomes) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    for (const auto& suffixes : {kind.truth_columns, kind.predicted_columns}) {
      for (const std::string& suffix : suffixes) names.push_back(outcome.name() + suffix);
    }
    if (kind.timed_column.empty()) continue;
    const std::string stem = outcome.name() + kind.timed_column;
    for (const std::string& column : table.columns()) {
      if (column.starts_with(stem) && parse_number(column.substr(stem.size()))) names.push_back(column);
    }
  }
  return names;
}

}  // namespace

std::set<size_t> figure_columns(const Table& table) {
  std::set<size_t> places;
  for (const std::string& name :
       is_table_of_masks(table.file()) ? figure_names_of_masks(table) : figure_names_of_predictions(table)) {
    if (const std::optional<size_t> place = table.find(name)) places.insert(*place);
  }
  return places;
}

}  // namespace mri
