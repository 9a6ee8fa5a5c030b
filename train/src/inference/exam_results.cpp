#include "train/src/inference/exam_results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/internal/files.h"
#include "mri/train/target_kinds.h"
#include "train/src/pages/page.h"
#include "train/src/statistics/class_labels.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/mask_classes.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

TargetResult label_result(const Predictions& table, size_t row, size_t label) {
  const double probability = table.probabilities[row][label];
  TargetResult result{table.labels[label], {{"probability", probability}}};
  if (const std::optional<double> threshold = table.thresholds.at(label)) {
    result.numbers.emplace_back("threshold", *threshold);
    result.call = probability >= *threshold ? "positive" : "negative";
  }
  return result;
}

TargetResult classes_result(const ClassLabels& classes, const std::vector<double>& probabilities) {
  const auto& [target, labels] = classes;
  TargetResult result{target.name, {}};
  for (const size_t label : labels)
    result.numbers.emplace_back("probability of " + target.classes[result.numbers.size()], probabilities[label]);
  const auto likeliest = std::ranges::max_element(labels, {}, [&](size_t label) { return probabilities[label]; });
  result.call = target.classes[likeliest - labels.begin()];
  return result;
}

std::vector<TargetResult> scores_of(const Predictions& table, size_t row) {
  std::vector<TargetResult> results;
  for (const ClassLabels& classes : class_labels_of(table))
    results.push_back(classes_result(classes, table.probabilities[row]));
  for (size_t label = 0; label < table.labels.size(); ++label) {
    // A class may have a threshold of its own.
    if (!is_a_class(table, table.labels[label]) || table.thresholds.at(label))
      results.push_back(label_result(table, row, label));
  }
  for (size_t outcome = 0; outcome < table.outcomes.size(); ++outcome) {
    TargetResult& own = results.emplace_back(TargetResult{table.outcomes[outcome].name(), {}});
    const Cells columns = predicted_columns_of(table.outcomes[outcome]);
    for (size_t column = 0; column < columns.size(); ++column) {
      std::string name = columns[column].substr(1);
      std::ranges::replace(name, '_', ' ');
      if (const double value = table.predicted[row][outcome][column]; std::isfinite(value))
        own.numbers.emplace_back(name, value);
    }
  }
  return results;
}

// Without the masks' volumes, which a report takes from its SEG.
std::vector<TargetResult> results_of(const Predicted& predicted, size_t row) {
  std::vector<TargetResult> results;
  if (!predicted.scores.exams.empty()) results = scores_of(predicted.scores, row);
  if (!predicted.mask_figures.exams.empty() && predicted.mask_figures.confidence[row])
    results.push_back({"masks", {{"confidence", *predicted.mask_figures.confidence[row]}}});
  return results;
}

Cells flags_of(const Predicted& predicted, const std::string& id) {
  // That of masks has the other's, and what more there is.
  const ExamNotes& notes = predicted.mask_figures.exams.empty() ? predicted.scores.notes : predicted.mask_figures.notes;
  const auto note = notes.find(id);
  Cells flags;
  if (note == notes.end()) return flags;
  if (!note->second.outside_training.empty())
    flags.push_back(
        fmt::format("This exam is unlike those that the model trained on, so the result may mean nothing. It has {}.",
                    note->second.outside_training));
  if (!note->second.caveats.empty())
    flags.push_back(fmt::format("This exam is no fair test of the model: {}.", fmt::join(note->second.caveats, ", ")));
  return flags;
}

std::string in_a_sentence(const TargetResult& result) {
  Cells numbers;
  for (const auto& [name, value] : result.numbers) numbers.push_back(name + " = " + rounded({value}));
  return fmt::format("{}: {}{}.", result.target, result.call.empty() ? "" : "called " + result.call + "; ",
                     fmt::join(numbers, ", "));
}

// If it has one for that label.
void show_heat_of(const std::string& label, Json& view) {
  const auto is_wanted = [&](const Json& layer) { return layer.at("name") == "Heat map of " + label; };
  Json& layers = view.at("layers");
  if (std::ranges::none_of(layers, is_wanted)) return;
  for (Json& layer : layers) layer["on"] = is_wanted(layer);
}

Cells volumes_in_words(const Segmentations& table, size_t row) {
  Cells sentences;
  for (size_t number = 0; number < table.classes.size(); ++number) {
    const MaskFigures& own = table.figures[row][number];
    const std::optional<double> dice = table.dice[row][number];
    if (!own.lesions) {
      sentences.push_back(table.classes[number] + ": not looked for, since the exam lacks that series.");
      continue;
    }
    sentences.push_back(fmt::format("{}: {}{:.0f} connected component(s){}.", class_in_words(table.classes[number]),
                                    own.ml ? rounded({own.ml}) + " ml in " : "", *own.lesions,
                                    dice ? fmt::format("; Dice {:.2f}", *dice) : ""));
  }
  return sentences;
}

}  // namespace

ExamPages::ExamPages(const Dataset& dataset, std::filesystem::path out, std::string model, std::string heat_note)
    : dataset_(dataset), out_(std::move(out)), model_(std::move(model)), heat_note_(std::move(heat_note)) {}

std::filesystem::path ExamPages::folder_of(size_t exam) const {
  return out_ / "exams" / file_name_for(dataset_.manifest.exams[exam].id);
}

void ExamPages::add(int exam, const CaseView& view) const {
  constexpr int64_t most_pixels = 16'000'000;
  make_folder(folder_of(exam));
  write_file(folder_of(exam) / ".view",
             {view.as_json(most_pixels).dump(-1, ' ', false, Json::error_handler_t::replace)});
}

void ExamPages::finish(const Predicted& predicted) const {
  for (size_t exam = 0; exam < dataset_.stacks.size(); ++exam) {
    const std::string& id = dataset_.manifest.exams[exam].id;
    Page page{id, fmt::format("Predicted by the model {}.", model_), {}, flags_of(predicted, id)};
    const std::vector<TargetResult> results = results_of(predicted, exam);
    for (const TargetResult& result : results) page.lead.push_back(in_a_sentence(result));
    if (!predicted.mask_figures.exams.empty()) page.lead = page.lead + volumes_in_words(predicted.mask_figures, exam);
    Json view = Json::parse(read_file(folder_of(exam) / ".view"));
    if (!results.empty()) show_heat_of(results.front().target + "_" + results.front().call, view);
    Section slices{"slices", "Slices"};
    slices.cases.push_back({{"id", id}, {"verdict", ""}, {"detail", ""}, {"view", view}});
    slices.notes = notes_on_views(slices.cases, heat_note_);
    page.sections = {slices};
    write_file(folder_of(exam) / "index.html", {as_html(page)});
    std::filesystem::remove(folder_of(exam) / ".view");
  }
}

DicomResults::DicomResults(const Dataset& dataset, std::filesystem::path out, std::string model)
    : dataset_(dataset), out_(std::move(out)), model_(std::move(model)), segs_(dataset.stacks.size()) {}

std::vector<std::optional<StackInfo>> DicomResults::stacks_of(size_t exam) const {
  std::vector<std::optional<StackInfo>> stacks;
  Listing listing;
  for (const auto& [path, selector] : dataset_.scans[exam]) {
    std::optional<StackInfo>& own = stacks.emplace_back();
    if (path.empty()) continue;
    if (listing.path != path) listing = list_stacks(path);
    std::vector<std::string> told_before;
    own = choose_stack(listing, selector, told_before);
  }
  return stacks;
}

void DicomResults::add(int exam, int64_t series, const LabelMap& mask) {
  NamedMask named{mask.grid, mask.values, {}};
  for (const std::string& name : class_names(dataset_))
    named.classes.emplace_back(dataset_.mask_values[named.classes.size()], name);
  const std::filesystem::path folder = out_ / file_name_for(dataset_.manifest.exams[exam].id);
  const std::string of = dataset_.mask_series.size() > 1 ? "-" + file_name_for(dataset_.manifest.series[series]) : "";
  make_folder(folder);
  const std::optional<StackInfo> source = stacks_of(exam).at(series);
  if (source && takes_dicom_mask(*source) && attempt(exam, [&] {
        segs_[exam].push_back(write_dicom_seg(folder / ("seg" + of + ".dcm"), *source, named, model_));
      }))
    return;
  write_seg_nrrd(folder / ("mask" + of + ".seg.nrrd"), named);
  ++nrrd_files_;
}

bool DicomResults::attempt(size_t exam, const std::function<void()>& write) try {
  write();
  return true;
} catch (const UnfitSource& error) {
  faults_.emplace(exam, error.what());
  return false;
}

void DicomResults::finish(const Predicted& predicted, Log& log) {
  int without_report = 0;
  for (size_t exam = 0; exam < dataset_.stacks.size(); ++exam) {
    std::vector<StackInfo> sources;
    for (const std::optional<StackInfo>& stack : stacks_of(exam)) {
      if (stack && takes_dicom_report(*stack)) sources.push_back(*stack);
    }
    without_report += sources.empty() ? 1 : 0;
    if (sources.empty()) continue;
    const std::string& id = dataset_.manifest.exams[exam].id;
    make_folder(out_ / file_name_for(id));
    attempt(exam, [&] {
      write_dicom_report(out_ / file_name_for(id) / "report.dcm", sources,
                         {model_, results_of(predicted, exam), flags_of(predicted, id), segs_[exam]});
    });
  }
  for (const auto& [exam, fault] : faults_)
    log.warn(fmt::format("--dicom writes no DICOM for exam {}. {}", dataset_.manifest.exams[exam].id, fault));
  if (without_report > 0)
    log.warn(
        fmt::format("--dicom writes no report for {} exam(s), whose scans belong to no DICOM study.", without_report));
  if (nrrd_files_ > 0)
    log.warn(fmt::format("--dicom writes {} mask(s) as .seg.nrrd, since a SEG needs sound DICOM slices with positions.",
                         nrrd_files_));
}

}  // namespace mri
