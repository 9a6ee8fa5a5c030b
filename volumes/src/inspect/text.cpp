#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "volumes/internal/inspect/inspection.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

constexpr int most_bins = 10;
constexpr int longest_bar = 40;
constexpr size_t most_values = 5;

std::string histogram(const std::map<int, int>& depths) {
  const int least = depths.begin()->first;
  const int greatest = depths.rbegin()->first;
  const int width = (greatest - least) / most_bins + 1;
  std::vector<int> bins((greatest - least) / width + 1);
  for (const auto& [depth, count] : depths) bins[(depth - least) / width] += count;
  const int64_t fullest = std::ranges::max(bins);
  std::string text = fmt::format("  depth     {} to {}\n", least, greatest);
  for (int bin = 0; bin < std::ssize(bins); ++bin) {
    const int from = least + bin * width;
    const int to = std::min(from + width - 1, greatest);
    text += fmt::format("  {:>9} {:>6}{}{}\n", from == to ? fmt::to_string(from) : fmt::format("{}-{}", from, to),
                        bins[bin], bins[bin] > 0 ? " " : "",
                        std::string((int64_t{bins[bin]} * longest_bar + fullest - 1) / fullest, '#'));
  }
  return text;
}

std::string commonest(std::string_view title, const std::map<std::string, int>& counts) {
  std::vector<std::pair<std::string, int>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, int>::second);
  std::vector<std::string> items;
  for (const auto& [value, count] : ranked | std::views::take(most_values))
    items.push_back(fmt::format("{} ({})", value, count));
  if (ranked.size() > most_values) items.push_back(fmt::format("and {} others", ranked.size() - most_values));
  return fmt::format("  {:<9} {}\n", title, fmt::join(items, ", "));
}

std::string stacks_section(const Inspection& inspection) {
  std::string text = fmt::format("Stacks: {}\n", inspection.descriptions.size());
  for (size_t exam = 0; exam < inspection.descriptions.size(); ++exam) {
    const RosterEntry& entry = inspection.survey.roster.entries[exam];
    text += fmt::format("  {}  {}  {}\n", entry.exam.id, entry.scans[0].path.string(), inspection.descriptions[exam]);
  }
  return text;
}

std::string exams_section(const Inspection& inspection) {
  const Roster& roster = inspection.survey.roster;
  std::string text = fmt::format("Exams: {}\n", roster.entries.size());
  for (const auto& [split, summary] : inspection.splits) {
    text += fmt::format("  {:<10} {:>6} of {} patients\n", name_of(split), summary.exams, summary.patients);
  }
  for (size_t label = 0; label < inspection.counted.size(); ++label) {
    text += fmt::format("\nLabel {}\n  {:<10} {:>8} {:>8} {:>8}\n", inspection.counted[label], "", "positive",
                        "negative", "unknown");
    for (const auto& [split, summary] : inspection.splits) {
      const LabelCounts& counts = summary.labels[label];
      text +=
          fmt::format("  {:<10} {:>8} {:>8} {:>8}\n", name_of(split), counts.positive, counts.negative, counts.unknown);
    }
  }
  return text;
}

std::string series_section(const std::string& name, const SeriesSummary& summary) {
  std::string text = fmt::format("\nSeries {}: {} read{}\n", name, summary.stacks,
                                 summary.absent > 0 ? fmt::format(", {} absent", summary.absent) : "");
  if (summary.stacks == 0) return text;
  return text + commonest("plane", summary.planes) + commonest("size", summary.sizes) +
         commonest("spacing", summary.spacings) + commonest("scanner", summary.scanners) + histogram(summary.depths);
}

std::string list_section(std::string_view title, const std::vector<std::string>& lines) {
  return lines.empty() ? "" : fmt::format("\n{}: {}\n  {}\n", title, lines.size(), fmt::join(lines, "\n  "));
}

}  // namespace

std::string format_text(const Inspection& inspection) {
  const Survey& survey = inspection.survey;
  std::string text = inspection.descriptions.empty() ? exams_section(inspection) : stacks_section(inspection);
  for (size_t series = 0; series < inspection.series.size(); ++series) {
    text += series_section(survey.roster.series[series], inspection.series[series]);
  }
  if (!inspection.padding.empty()) text += "\nPadding in a training epoch\n";
  for (const PaddingCost& cost : inspection.padding) {
    text += fmt::format("  {:<9} {:>5.1f}% of slices, steps: {}\n", cost.batching, 100 * cost.fraction, cost.steps);
  }
  std::vector<std::string> stopping;
  std::vector<std::string> others;
  for (const Finding& finding : inspection.findings)
    (finding.stops_fit ? stopping : others).push_back(finding.problem.text);
  text += list_section("Notes", survey.notes) + list_section("Warnings", survey.warnings);
  text += list_section("Problems that stop fit", stopping) + list_section("Problems to look into", others);
  return inspection.findings.empty() ? text + "\nNo problems found.\n" : text;
}

}  // namespace mri
