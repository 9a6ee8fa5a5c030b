#include "train/src/report/card.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/train/target_kinds.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "train/internal/run/results.h"
#include "train/src/report/outline.h"
#include "train/src/report/shift.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/scan_summary.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/masks/classes.h"

namespace mri {
namespace {

Cells inputs_of(const StoredModel& model) {
  const DataOptions& data = model.options.data;
  const PrepareOptions& prepare = model.options.prepare;
  Cells lines;
  for (size_t series = 0; series < data.series.size(); ++series) {
    std::string& line = lines.emplace_back("series " + data.series[series]);
    if (!model.metadata.contains(scan_summary_key)) continue;
    const Json own = Json::parse(model.metadata.at(scan_summary_key)).at(series);
    if (!own.at("planes").empty()) line += fmt::format(", {}", fmt::join(own["planes"].get<Cells>(), " or "));
    for (const auto& [key, words] :
         {std::pair("depth", "slices"), {"pixel_spacing", "mm a pixel"}, {"slice_spacing", "mm from slice to slice"}}) {
      if (!own.contains(key)) continue;
      const std::string low = rounded({own[key].at("low").get<double>()}),
                        high = rounded({own[key].at("high").get<double>()});
      line += fmt::format(", {}{} {}", low, low == high ? "" : " to " + high, words);
    }
    if (own.at("ever_missing")) line += "; may be missing";
  }
  for (const std::string& name : data.covariates) lines.push_back("covariate " + name);
  lines.push_back(fmt::format("It sees slices of {0} x {0} pixels{1}{2}.", prepare.size,
                              prepare.spacing ? fmt::format(" of {:g} mm", *prepare.spacing) : "",
                              prepare.crop_to.empty()     ? ""
                              : prepare.crop_to == "mask" ? ", centred on a mask that you give"
                                                          : ", centred by another model"));
  return lines;
}

Cells outputs_of(const StoredModel& model) {
  const DataOptions& data = model.options.data;
  const std::vector<Target> targets = learned_targets(model.options);
  const Json thresholds =
      Json::parse(model.metadata.contains(thresholds_key) ? model.metadata.at(thresholds_key) : "[]");
  Cells lines;
  size_t label = 0;
  for (const Target& target : targets) {
    const bool has_threshold = label < thresholds.size() && thresholds[label].is_number();
    lines.push_back(
        target.classes.empty()
            ? target.name + ": a probability" +
                  (has_threshold ? fmt::format(", called positive from {:.3f}", thresholds[label].get<double>()) : "")
            : fmt::format("{}: a probability for each of {}", target.name, listed(target.classes)));
    label += std::max<size_t>(1, target.classes.size());
  }
  for (const Outcome& outcome : outcomes_in(data)) {
    Cells columns = predicted_columns_of(outcome);
    for (std::string& column : columns) column.insert(0, outcome.name());
    lines.push_back(fmt::format("{}: {}", outcome.name(), listed(columns)));
  }
  if (data.has_masks()) {
    Cells names;
    for (const MaskClass& own : one_for_each_value(parse_mask_classes(data.classes_of_masks())))
      names.push_back(class_in_words(own.label()));
    lines.push_back("a mask of " + listed(names));
  }
  return lines;
}

}  // namespace

Json record_of(const std::filesystem::path& run) {
  const StoredModel model = read_model_header(run);
  if (model.metadata.contains(record_key)) return Json::parse(model.metadata.at(record_key));
  const std::filesystem::path folder = is_directory(run) ? run : run.parent_path();
  const std::optional<std::filesystem::path> around = run_around(run);
  // Only the kept weights made those predictions.
  if (!around || (folder != run && run.filename() != "best.safetensors") || !exists(folder / "predictions.csv"))
    return Json::object();

  Json record = {{"figures", Json::array()}, {"caveats", Json::array()}};
  const auto add = [&](const auto& table) {
    for (const auto& [target, key, estimate, exams] : headlines(table)) {
      record["figures"].push_back({{"target", target},
                                   {"figure", key},
                                   {"value", estimate.value},
                                   {"low", estimate.low},
                                   {"high", estimate.high},
                                   {"exams", exams}});
    }
    // The sentence on those would name exams.
    ExamNotes notes = table.notes;
    for (auto& [id, note] : notes) note.outside_training.clear();
    for (const std::string& caveat : explain_notes(table.exams, notes)) {
      if (std::ranges::count(record["caveats"].get<Cells>(), caveat) == 0) record["caveats"].push_back(caveat);
    }
    record["cross_validated"] =
        std::ranges::count(table.exams, table.exams.at(0).fold, &Exam::fold) < std::ssize(table.exams);
  };
  const TableNames names = table_names(model.options);
  if (names.of_exams != nullptr) add(read_results(folder / names.of_exams));
  if (names.of_masks != nullptr && exists(folder / names.of_masks)) add(read_segmentations(folder / names.of_masks));
  if (!exists(*around / "splits.csv")) return record;
  std::vector<Exam> used = read_exam_list(*around / "splits.csv");
  std::erase_if(used, [](const Exam& exam) { return exam.split == Split::test; });
  record["exams"] = count_exams(used);
  return record;
}

Json card_of(const std::filesystem::path& run) try {
  const StoredModel model = read_model_header(run);
  Json card = record_of(run);
  card.update({{"name", name_of_model(run)},
               {"takes", inputs_of(model)},
               {"gives", outputs_of(model)},
               {"cohort", Json::array()}});
  if (model.metadata.contains(training_cohort_key)) {
    for (const Characteristic& own : read_characteristics(model.metadata.at(training_cohort_key)))
      card["cohort"].push_back(fmt::format("{}: {}", own.name, in_words(own)));
  }
  return card;
} catch (const Json::exception&) {
  throw Error(fmt::format("The metadata of {} is damaged.", run.string()));
}

std::string format_card(const Json& card) {
  std::string text =
      fmt::format("{}, a model of mri-train. For research, not for diagnosis.\n", card.at("name").get<std::string>());
  const auto add = [&](const std::string& title, const Cells& lines) {
    text +=
        fmt::format("\n{}\n  {}\n", title, fmt::join(lines.empty() ? Cells{"This file does not say."} : lines, "\n  "));
  };
  add("It takes", card.at("takes"));
  add("It gives", card.at("gives"));
  Cells cohort = card.at("cohort");
  if (!cohort.empty()) cohort.insert(cohort.begin(), "The training exams, as a share or a mean (standard deviation):");
  if (card.contains("exams"))
    cohort.insert(cohort.begin(), card["exams"].get<std::string>() + ", with those that validated it.");
  add("It was trained on", cohort);
  Cells figures;
  for (const Json& own : card.value("figures", Json::array())) {
    const auto number = [&](const char* key) {
      return own.at(key).is_number() ? std::optional(own[key].get<double>()) : std::nullopt;
    };
    const std::string target = own.at("target"), key = own.at("figure");
    figures.push_back(fmt::format("{}: {} {} in {} exams", target_in_words(target, key), name_of_figure(key),
                                  rounded({number("value"), number("low"), number("high")}),
                                  own.at("exams").get<size_t>()));
  }
  add(fmt::format("How well it did in {}validation, with 95% intervals",
                  card.value("cross_validated", false) ? "cross-" : ""),
      figures + card.value("caveats", Cells()));
  if (card.contains("methods")) add("How it was made", {card["methods"].get<std::string>()});
  return text;
}

}  // namespace mri
