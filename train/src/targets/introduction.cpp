#include "train/src/targets/introduction.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "batching/internal/augment.h"
#include "mri/base/error.h"
#include "train/internal/statistics/predictions.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/targets/targets.h"

namespace mri {
namespace {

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
  for (const Targets* targets : targets_of(options)) targets->introduce(dataset, log);
  for (const auto& [name, categories] : manifest.covariates)
    log.note(fmt::format("Covariate {}: {}", name,
                         categories.empty() ? "numbers" : fmt::to_string(fmt::join(categories, ", "))));
  if (!valid.empty() && !is_anything_known(dataset, valid)) {
    log.warn(
        "No validation exam has a known label, so nothing can choose an epoch. The last one is kept, uncalibrated, "
        "and --keep best, --patience and a plateau have no effect.");
  }
  for (size_t series = 0; series < manifest.series.size(); ++series)
    introduce_series(dataset, series, options.augment, log);
}

}  // namespace mri
