#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "train/src/report/outline.h"
#include "train/src/report/sections.h"
#include "train/src/run/stage_times.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// One for each fold, of which only the first is in the legend.
void add_curves(Plot& plot, const std::vector<Json>& epochs, const Json::json_pointer& field, const Curve& style) {
  for (const Json& line : epochs) {
    if (line.at("epoch") == 1 || &line == &epochs.front()) plot.curves.push_back(style);
    if (&line != &epochs.front() && line.at("epoch") == 1) plot.curves.back().name.clear();
    if (line.at(field).is_number()) plot.curves.back().points.push_back({line.at("epoch"), line.at(field)});
  }
}

}  // namespace

Section learning_section(const std::vector<Json>& epochs, const FitResult& result, bool blends) {
  if (epochs.empty()) return {};
  Plot loss{"loss", "Loss", "Epoch", "Mean loss"};
  std::map<std::string, Plot> scores;
  Plot rate{"learning-rate", "Learning rate", "Epoch", "Share of the highest"};
  for (const std::string pass : {"valid", "train"}) {
    const bool dashed = pass == "train";
    const char* name = dashed ? "training" : "validation";
    add_curves(loss, epochs, Json::json_pointer() / (pass + "_loss"), {name, {}, 0, dashed});
    for (size_t label = 0; label < result.labels.size(); ++label) {
      const std::string& name_of_metric = result.metrics.at(label);
      const std::string metric = name_key(name_of_metric);
      Plot& plot = scores.try_emplace(metric, Plot{metric, name_of_metric, "Epoch", name_of_metric}).first->second;
      add_curves(plot, epochs, Json::json_pointer() / fmt::format("{}_{}", pass, metric) / result.labels[label],
                 {fmt::format("{}, {}", result.labels[label], name), {}, label, dashed});
    }
  }
  add_curves(rate, epochs, Json::json_pointer("/lr"), {});
  double highest = 1e-30;
  for (const Json& line : epochs) highest = std::max<double>(highest, line.at("lr"));
  for (Curve& curve : rate.curves) {
    for (auto& point : curve.points) point[1] /= highest;
  }
  const auto by_epoch = [](Plot plot) {
    plot.counts = true;
    return lay_out(plot);
  };
  Json plots = Json::array({by_epoch(loss)});
  for (const auto& [metric, plot] : scores) plots.push_back(by_epoch(plot));
  plots.push_back(by_epoch(rate));

  Cells kept;
  for (const ModelResult& model : result.models)
    kept.push_back(fmt::format("{} of {}", model.kept_epoch, model.epochs_run));
  const std::string note = fmt::format(
      "{}The {} kept: {}.",
      blends
          ? "Each network of the blend has its own lines, and validated on training exams that were withheld from it. "
      : kept.size() > 1 ? "Each fold has its own lines. "
                        : "",
      kept.size() > 1 ? "epochs that were" : "epoch that was", fmt::join(kept, ", "));
  return {.id = section::learning, .title = "Learning", .plots = plots, .notes = {note}, .folded = true};
}

Section time_section(const std::filesystem::path& run, const std::vector<Json>& epochs) {
  double training = 0, validation = 0, in_epochs = 0, waited = 0, slices = 0;
  for (const Json& line : epochs) {
    training += line.at("train_seconds").get<double>();
    validation += line.at("valid_seconds").get<double>();
    in_epochs += line.at("epoch_seconds").get<double>();
    waited += line.at("data_wait_seconds").get<double>();
    slices += line.at("train_slices_per_second").get<double>() * line.at("train_seconds").get<double>();
  }
  StageSeconds stages = read_stage_times(run);
  const char* whole = stages.empty() ? "All epochs; the other stages were not timed" : "The whole run";
  std::vector<std::pair<const char*, double>> parts = {
      {"Reading and preparing the scans", stages[stage::data]},
      {"Planning, and checks for leaks", stages[stage::planning]},
      {"A first result", stages[stage::first_result]},
      {"Frozen features", stages[stage::features]},
      {"Training", training},
      {"Validation", validation},
      {"Checkpoints and pauses", in_epochs - training - validation},
      // A run that was killed has recorded its epochs, and not the time around them.
      {"Starting and saving models, with any ridge head or blend", stages[stage::models] - in_epochs},
      {"Scoring the validation exams", stages[stage::scoring]},
      {"Simple models", stages[stage::simple_models]},
      {"This report", stages[stage::report]}};
  std::erase_if(parts, [](const auto& part) { return part.second <= 0; });
  double all = 0;
  for (const auto& [name, seconds] : parts) all += seconds;
  parts.emplace_back(whole, all);
  std::vector<TableRow> rows;
  rows.reserve(parts.size());
  for (const auto& [name, seconds] : parts)
    rows.push_back({name, fmt::format("{:.1f}", seconds), fmt::format("{:.1f}%", 100 * seconds / all)});
  const std::string title = epochs.empty()
                                ? ""
                                : fmt::format("{:.0f} slices a second in training; the epochs waited {:.1f} s for data",
                                              slices / training, waited);
  return {.id = "time",
          .title = "Where the time went",
          .tables = Json::array({table_of("time", title, {"Stage", "Seconds", "Share"}, rows)}),
          .folded = true};
}

}  // namespace mri
