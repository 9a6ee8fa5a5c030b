#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "train/src/report/sections.h"
#include "train/src/statistics/area.h"
#include "train/src/statistics/format.h"
#include "train/src/summary.h"
#include "volumes/src/cache/entry.h"

namespace mri {
namespace {

std::string spread_of(std::vector<double> values) {
  if (values.empty()) return "not given";
  std::ranges::sort(values);
  if (values.back() - values.front() < 1e-3) return fmt::format("{:.4g}", values.front());
  return fmt::format("{:.4g} ({:.4g} to {:.4g})", values[values.size() / 2], values.front(), values.back());
}

Json split_table(const Manifest& manifest) {
  Cells head = {"Split", "Exams", "Patients"};
  for (const std::string& label : manifest.labels) head.push_back(label + " positive");
  std::vector<Cells> rows;
  for (const Split split : {Split::train, Split::valid, Split::test}) {
    const std::vector<int> exams = exams_in(manifest, split);
    if (exams.empty()) continue;
    std::set<std::string_view> patients;
    for (const int exam : exams) patients.insert(manifest.exams[exam].patient);
    const char* name = split == Split::test ? "Test, not used" : split == Split::valid ? "Validation" : "Training";
    Cells& row = rows.emplace_back(Cells{manifest.exams[exams.front()].fold ? "In the folds" : name,
                                         std::to_string(exams.size()), std::to_string(patients.size())});
    for (size_t label = 0; label < manifest.labels.size(); ++label) {
      const ClassCounts counts = count_classes(manifest, exams, label);
      row.push_back(fmt::format("{} / {}", counts.positives, counts.positives + counts.negatives));
    }
  }
  return table_of("", head, rows);
}

Cells series_row(const Dataset& dataset, size_t series) {
  std::vector<double> depths, columns, pixels, gaps;
  std::set<std::string> scanners;
  for (const std::vector<CachedStack>& stacks : dataset.stacks) {
    if (stacks[series].depth == 0) continue;
    const CacheEntry entry = entry_of(stacks[series]);
    depths.push_back(entry.stack.depth);
    columns.push_back(static_cast<double>(entry.provenance.shape[0]));
    if (entry.provenance.spacing[0] > 0) pixels.push_back(entry.provenance.spacing[0]);
    if (entry.provenance.spacing[2] > 0) gaps.push_back(entry.provenance.spacing[2]);
    if (!entry.remarks.scanner.empty()) scanners.insert(entry.remarks.scanner);
  }
  return {dataset.manifest.series[series],
          std::to_string(depths.size()),
          spread_of(depths),
          spread_of(columns),
          spread_of(pixels),
          spread_of(gaps),
          scanners.empty() ? "not given" : fmt::to_string(fmt::join(scanners, ", "))};
}

struct Facts {
  double depth = 0;
  double voxels = 0;
  std::string scanner;
};

Facts facts_of(const std::vector<CachedStack>& stacks) {
  Facts facts;
  for (const CachedStack& stack : stacks) {
    if (stack.depth == 0) continue;
    const CacheEntry entry = entry_of(stack);
    facts.depth += stack.depth;
    facts.voxels += static_cast<double>(entry.provenance.source.voxel_count());
    if (facts.scanner.empty()) facts.scanner = entry.remarks.scanner;
  }
  return facts;
}

// Of scores for every exam of the data set, on the exams at `rows`.
Estimate area_on(const Manifest& manifest, size_t label, const std::vector<double>& scores,
                 const std::vector<int>& rows) {
  Predictions table{manifest.labels, manifest.exams};
  for (const double score : scores) table.logits.emplace_back(label + 1, score);
  table.probabilities = table.logits;
  const Ranking ranking(table, label, rows);
  LabelScore result;
  if (ranking.has_both_classes()) estimate_area(ranking, result);
  return result.auc;
}

// Turned so that more means positive in the training exams.
std::vector<double> by_amount(const Manifest& manifest, size_t label, const std::vector<Facts>& facts,
                              double Facts::* amount) {
  std::vector<double> scores(facts.size());
  std::ranges::transform(facts, scores.begin(), amount);
  if (area_on(manifest, label, scores, exams_in(manifest, Split::train)).value < 0.5)
    std::ranges::transform(scores, scores.begin(), std::negate{});
  return scores;
}

// How much more often than the rest an exam's scanner has positives, in the exams that its model trained on.
std::vector<double> by_scanner(const Manifest& manifest, size_t label, const std::vector<Facts>& facts) {
  std::map<std::pair<std::optional<int>, std::string>, double> known;
  std::vector<double> scores;
  for (size_t exam = 0; exam < facts.size(); ++exam) {
    const std::optional<int> fold = manifest.exams[exam].fold;
    const auto [place, fresh] = known.try_emplace({fold, facts[exam].scanner});
    std::array<double, 2> own{}, all{};
    for (size_t other = 0; fresh && other < facts.size(); ++other) {
      const Exam& seen = manifest.exams[other];
      if (seen.split != Split::train || (fold && seen.fold == fold) || std::isnan(seen.labels[label])) continue;
      all = {all[0] + seen.labels[label], all[1] + 1};
      if (facts[other].scanner == facts[exam].scanner) own = {own[0] + seen.labels[label], own[1] + 1};
    }
    if (own[1] > 0) place->second = own[0] / own[1] - all[0] / all[1];
    scores.push_back(place->second);
  }
  return scores;
}

}  // namespace

Json summarise_data(const Dataset& dataset) {
  std::vector<Cells> rows;
  rows.reserve(dataset.manifest.series.size());
  for (size_t series = 0; series < dataset.manifest.series.size(); ++series)
    rows.push_back(series_row(dataset, series));
  return {split_table(dataset.manifest),
          table_of("Stacks, as median (range)",
                   {"Series", "Stacks", "Slices", "Columns", "Pixel, mm", "Slice spacing, mm", "Scanners"}, rows)};
}

Json score_shortcuts(const Dataset& dataset, const Predictions& predictions) {
  const Manifest& manifest = dataset.manifest;
  std::vector<Facts> facts(dataset.stacks.size());
  std::ranges::transform(dataset.stacks, facts.begin(), facts_of);
  const bool one_scanner = std::ranges::count(facts, facts.front().scanner, &Facts::scanner) == std::ssize(facts);
  std::vector<int> validated = exams_in(manifest, Split::valid);
  if (validated.empty()) validated = exams_in(manifest, Split::train);
  std::vector<Cells> rows;
  for (const LabelScore& model : score(predictions)) {
    const size_t label = rows.size();
    const auto shown_area = [&](const std::vector<double>& scores) {
      return format_estimate(area_on(manifest, label, scores, validated));
    };
    rows.push_back({model.label, format_estimate(model.auc),
                    shown_area(by_amount(manifest, label, facts, &Facts::depth)),
                    shown_area(by_amount(manifest, label, facts, &Facts::voxels)),
                    one_scanner ? "no two scanners" : shown_area(by_scanner(manifest, label, facts))});
  }
  return Json::array({table_of("AUC without a look at the pictures",
                               {"Label", "The model", "Depth alone", "Size alone", "Scanner alone"}, rows)});
}

}  // namespace mri
