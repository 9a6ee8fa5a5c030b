#include "train/src/loop/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "batching/internal/augment.h"
#include "mri/base/error.h"
#include "train/internal/statistics/format.h"
#include "train/internal/statistics/predictions.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/run/fairness.h"
#include "train/src/statistics/class_labels.h"
#include "volumes/internal/layouts/targets.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

void introduce_labels(const Manifest& manifest, const std::vector<int>& train, const std::vector<int>& valid,
                      Log& log) {
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    const std::string& name = manifest.labels[label];
    const ClassCounts in_train = count_classes(manifest, train, label);
    const ClassCounts in_valid = count_classes(manifest, valid, label);
    const bool may_be_absent = is_grade(manifest.targets, label) && in_train.negatives > 0;
    if ((in_train.positives == 0 && !may_be_absent) || in_train.negatives == 0) {
      throw Error(
          fmt::format("Label \"{}\" has {} positive and {} negative training exams, and learning needs both. "
                      "Choose other labels with --task.",
                      name, in_train.positives, in_train.negatives));
    }
    if (valid.empty()) {
      log.note(fmt::format("Label {}: {} of {} positive", name, in_train.positives,
                           in_train.positives + in_train.negatives));
      continue;
    }
    log.note(fmt::format("Label {}: {} of {} positive in train, {} of {} in valid", name, in_train.positives,
                         in_train.positives + in_train.negatives, in_valid.positives,
                         in_valid.positives + in_valid.negatives));
    if (in_valid.positives == 0 || in_valid.negatives == 0) {
      log.warn(fmt::format("The validation exams lack a class of \"{}\", so its AUC is undefined.", name));
    }
  }
}

void introduce_outcome(const Manifest& manifest, size_t outcome, Log& log) {
  int known = 0, events = 0;
  for (const Exam& exam : manifest.exams) {
    const std::optional<Numbers> truth = truth_of(exam, manifest.outcomes, outcome);
    if (!truth || exam.split == Split::test) continue;
    ++known;
    events += truth->back() > 0 ? 1 : 0;
  }
  const bool has_events = target_kinds().at(manifest.outcomes[outcome].kind).is_time_to_event;
  log.note(fmt::format("Outcome {}: known for {} exams{}", manifest.outcomes[outcome].name(), known,
                       has_events ? fmt::format(": {} events, {} censored", events, known - events) : ""));
}

void introduce_series(const Dataset& dataset, size_t series, const AugmentOptions& augment, Log& log) {
  std::vector<int> depths;
  std::set<std::string> mirrored;
  for (const std::vector<CachedStack>& stacks : dataset.stacks) {
    if (stacks[series].depth == 0) continue;
    depths.push_back(stacks[series].depth);
    if (augment.enabled && augment.flip != Flip::none) mirrored.insert(mirrored_by(augment.flip, stacks[series].plane));
  }
  const std::string& name = dataset.manifest.series[series];
  if (depths.empty()) throw Error(fmt::format("No exam has series \"{}\". Choose others with --series.", name));
  std::ranges::sort(depths);
  std::string line = fmt::format("Series {}: {} stacks, depth {} to {}, median {}", name, depths.size(), depths.front(),
                                 depths.back(), depths[depths.size() / 2]);
  if (!mirrored.empty()) line += fmt::format("; random flips mirror {}", fmt::join(mirrored, ", or "));
  log.note(line);
}

}  // namespace

void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log) {
  const Manifest& manifest = dataset.manifest;
  const std::vector<int> train = exams_in(manifest, Split::train);
  const std::vector<int> valid = exams_in(manifest, Split::valid);
  const bool in_folds = options.data.folds > 0;
  if (train.empty() || (valid.empty() && !in_folds)) {
    throw Error(
        fmt::format("There are {} train and {} valid exams, and a run needs both. Mark some in the split column, "
                    "or remove that column to hold out a fifth.",
                    train.size(), valid.size()));
  }
  const size_t test = exams_in(manifest, Split::test).size();
  log.note(fmt::format("Exams: {} {}{}", train.size(),
                       in_folds ? "in the folds" : fmt::format("train, {} valid", valid.size()),
                       test > 0 ? fmt::format(", {} test (not used)", test) : ""));
  check_group_names(manifest);
  parse_rules(options.thresholds, manifest.labels);
  introduce_labels(manifest, train, valid, log);
  for (size_t outcome = 0; outcome < manifest.outcomes.size(); ++outcome) introduce_outcome(manifest, outcome, log);
  for (const auto& [name, categories] : manifest.covariates)
    log.note(fmt::format("Covariate {}: {}", name,
                         categories.empty() ? "numbers" : fmt::to_string(fmt::join(categories, ", "))));
  if (validates_blindly(dataset)) {
    log.warn(
        "No validation exam has a known label, so nothing can choose an epoch. The last one is kept, uncalibrated, "
        "and --keep best, --patience and a plateau have no effect.");
  }
  if (options.data.has_masks()) {
    const auto has_mask = [&](int exam) {
      return std::ranges::any_of(dataset.stack_masks[exam], [](const StackMask& mask) { return mask.stack.depth > 0; });
    };
    const auto count = std::ranges::count_if(train, has_mask);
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
  for (size_t series = 0; series < manifest.series.size(); ++series)
    introduce_series(dataset, series, options.augment, log);
}

std::string epoch_line(const EpochFigures& figures, const std::string& title, const ScoreNames& names) {
  const auto of = [&](const PassFigures& pass) {
    std::string text =
        fmt::format("loss {:.3f}, {}", pass.loss, format_by_label(names.labels, pass.scores, names.metrics));
    for (const auto& [name, value] : pass.custom) text += fmt::format(", {} {:.3f}", name, value);
    return text;
  };
  const PassFigures& train = figures.train;
  return fmt::format("{}: train {} | valid {} | {:.1f} s, {:.0f} slices/s, {:.1f}% waiting for data", title, of(train),
                     of(figures.valid), figures.seconds, train.real_slices / train.seconds,
                     100 * (train.seconds_waited + figures.valid.seconds_waited) / figures.seconds);
}

}  // namespace mri
