#include "train/src/run/fairness.h"

#include <algorithm>

#include "mri/train/target_kinds.h"
#include "train/src/statistics/caveats.h"
#include "train/src/targets/targets.h"
#include "volumes/internal/inspect/shortcuts.h"

namespace mri {
namespace {

// Weaker links with size or scanner are common, and are left to `inspect` and the report.
constexpr double least_told_auc = 0.9;

Survey survey_of(const Dataset& dataset) {
  Survey survey{{dataset.manifest.series, dataset.manifest.labels}};
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    survey.roster.entries.push_back({dataset.manifest.exams[exam]});
    std::vector<CacheEntry>& entries = survey.stacks.emplace_back();
    for (const CachedStack& stack : dataset.stacks[exam])
      entries.push_back(stack.depth > 0 ? entry_of(stack) : CacheEntry{});
  }
  return survey;
}

}  // namespace

ScanHistory history_of_first_weights(const std::filesystem::path& file, Log& log) {
  if (file.empty()) return {};
  const std::optional<ScanHistory> history = history_of_weights(file);
  if (!history) log.warn(no_history_warning);
  return inherited(history.value_or(ScanHistory()));
}

ExamNotes check_for_leaks(const Dataset& dataset, const ScanHistory& first_weights, const OpenDataset& open,
                          const DatasetRequest& request, Log& log) {
  ExamNotes notes;
  const std::map<std::string, Exposure> seen = find_seen_exams(first_weights, open, request, &dataset, log);
  for (const std::string& leak : describe_leaks(seen, dataset.manifest.exams, request.data.folds > 0)) log.warn(leak);
  for (const auto& [id, how] : seen)
    notes[id].caveats = {how == Exposure::validated ? caveat::chose_first_weights : caveat::first_weights_trained_on};

  if (dataset.manifest.labels.empty() && request.outcomes.empty()) return notes;
  const std::vector<Shortcut> shortcuts = find_shortcuts(survey_of(dataset), request.outcomes);
  for (const Shortcut& shortcut : shortcuts) {
    if (shortcut.by_absence || shortcut.auc >= least_told_auc)
      log.warn(describe_shortcut(shortcut, dataset.manifest.series.size()));
  }
  if (std::ranges::none_of(shortcuts, &Shortcut::by_absence)) return notes;
  return with_caveats(std::move(notes), dataset, {caveat::missing_series});
}

LearningOptions learning_for(const Dataset& dataset, LearningOptions learning) {
  const std::vector<int> valid = exams_in(dataset.manifest, Split::valid);
  if (valid.empty() || is_anything_known(dataset, valid)) return learning;
  learning.keep = Keep::last;
  learning.patience = 0;
  if (learning.scheduler == Scheduler::plateau) learning.scheduler = Scheduler::constant;
  return learning;
}

ExamNotes with_caveats(ExamNotes notes, const Dataset& dataset, const std::vector<std::string>& caveats) {
  for (const std::string& name : caveats) {
    for (const Exam& exam : dataset.manifest.exams) notes[exam.id].caveats.push_back(name);
  }
  return notes;
}

}  // namespace mri
