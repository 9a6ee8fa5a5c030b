#include "train/src/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "batching/src/augment.h"
#include "mri/volumes/error.h"

namespace mri {
namespace {

void introduce_labels(const Manifest& manifest, const std::vector<int>& train, const std::vector<int>& valid,
                      Log& log) {
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    const std::string& name = manifest.labels[label];
    const ClassCounts in_train = count_classes(manifest, train, label);
    const ClassCounts in_valid = count_classes(manifest, valid, label);
    if (in_train.positives == 0 || in_train.negatives == 0) {
      throw Error(
          fmt::format("Label \"{}\" has {} positive and {} negative training exams, and learning needs both. "
                      "Choose other labels with --task.",
                      name, in_train.positives, in_train.negatives));
    }
    log.note(fmt::format("Label {}: {} of {} positive in train, {} of {} in valid", name, in_train.positives,
                         in_train.positives + in_train.negatives, in_valid.positives,
                         in_valid.positives + in_valid.negatives));
    if (in_valid.positives == 0 || in_valid.negatives == 0) {
      log.warn(fmt::format("The validation exams lack a class of \"{}\", so its AUC is undefined.", name));
    }
  }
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
  if (!mirrored.empty())
    line += fmt::format("; random flips mirror {} (--flip none stops that)", fmt::join(mirrored, ", or "));
  log.note(line);
}

}  // namespace

std::vector<int> exams_in(const Manifest& manifest, Split split) {
  std::vector<int> exams;
  for (int exam = 0; exam < std::ssize(manifest.exams); ++exam) {
    if (manifest.exams[exam].split == split) exams.push_back(exam);
  }
  return exams;
}

ClassCounts count_classes(const Manifest& manifest, const std::vector<int>& exams, size_t label) {
  ClassCounts counts;
  for (const int exam : exams) {
    counts.negatives += manifest.exams[exam].labels[label] == 0 ? 1 : 0;
    counts.positives += manifest.exams[exam].labels[label] == 1 ? 1 : 0;
  }
  return counts;
}

void introduce_data(const Dataset& dataset, const FitOptions& options, Log& log) {
  const Manifest& manifest = dataset.manifest;
  const std::vector<int> train = exams_in(manifest, Split::train);
  const std::vector<int> valid = exams_in(manifest, Split::valid);
  if (train.empty() || valid.empty()) {
    throw Error(
        fmt::format("There are {} train and {} valid exams, and a run needs both. Mark some in the split column, "
                    "or remove that column to hold out a fifth.",
                    train.size(), valid.size()));
  }
  const size_t test = exams_in(manifest, Split::test).size();
  log.note(fmt::format("Exams: {} train, {} valid{}", train.size(), valid.size(),
                       test > 0 ? fmt::format(", {} test (not used)", test) : ""));
  introduce_labels(manifest, train, valid, log);
  for (size_t series = 0; series < manifest.series.size(); ++series)
    introduce_series(dataset, series, options.augment, log);
}

std::string describe_batching(const Planner& planner, const FitOptions& options, bool resident) {
  const Plan plan = planner.plan(options.learning.seed, 1);
  std::string how = fmt::format("{}, {} exams a step", planner.batching() == Batching::bucketed ? "bucketed" : "padded",
                                planner.slots());
  if (planner.batching() == Batching::packed) {
    how = fmt::format("packed, up to {} slices a step (about {:.1f} exams)", planner.slice_budget(),
                      planner.exams_per_pack());
    const auto overlong = std::ranges::count_if(
        plan, [&](const Pack& pack) { return planner.real_slices(pack) > planner.slice_budget(); });
    if (overlong > 0) how += fmt::format(", {} deeper exams whole in steps of their own", overlong);
  }
  return fmt::format("Batches: {}, {} steps an epoch, {:.1f}% padding; stacks {}", how, plan.size(),
                     100 * planner.padding_fraction(plan),
                     resident ? "resident on the device" : "streamed from the cache");
}

std::string format_auc(const std::vector<std::string>& labels, const std::vector<std::optional<double>>& auc) {
  std::vector<std::string> parts;
  parts.reserve(labels.size());
  for (size_t i = 0; i < labels.size(); ++i) {
    parts.push_back(fmt::format("{} {}", labels[i], auc[i] ? fmt::format("{:.3f}", *auc[i]) : "undefined"));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string epoch_line(const EpochFigures& figures, int epochs, const std::vector<std::string>& labels) {
  const PassFigures& train = figures.train;
  const PassFigures& valid = figures.valid;
  return fmt::format(
      "Epoch {}/{}: train loss {:.3f}, AUC {} | valid loss {:.3f}, AUC {} | {:.1f} s, {:.0f} slices/s, {:.1f}% waiting "
      "for data",
      figures.epoch, epochs, train.loss, format_auc(labels, train.auc), valid.loss, format_auc(labels, valid.auc),
      figures.seconds, static_cast<double>(train.real_slices) / train.seconds,
      100 * (train.seconds_waited + valid.seconds_waited) / figures.seconds);
}

}  // namespace mri
