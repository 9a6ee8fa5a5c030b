#include "train/src/loop/automatic_labels.h"

#include <fmt/format.h>

#include "models/internal/networks/names.h"
#include "train/src/loop/blending.h"
#include "train/src/loop/features.h"
#include "train/src/loop/logs.h"
#include "train/src/options/defaults.h"
#include "train/src/step/ridge_head.h"

namespace mri {
namespace {

// Encoders shrink a slice 16 or 32 times, and were pretrained at 224 pixels.
constexpr double least_side_for_labels = 64, side_of_pretraining = 224;
constexpr double epochs_worth_training = 12;

// As a share of the time of one network on all training exams.
double cost_of_members(int members) { return members * (1 - withheld_share(members) * (1 - cost_of_predicting)); }

FitOptions with_other_encoder(FitOptions options, const std::string& name, const OpenOptions& open, int processes) {
  set_encoder(options.model, name);
  if (open.has("weights")) options.weights = "auto";
  if (open.has("norm")) options.norm = NormMode::automatic;
  if (open.has("lr")) options.learning.lr.reset();
  if (open.has("encoder-lr")) options.learning.encoder_lr.reset();
  Log quiet;
  return with_defaults(options, quiet, processes);
}

}  // namespace

FitOptions with_recipe_for_labels(FitOptions asked, const OpenOptions& open, bool may_fit_ridge) {
  const FitOptions resolved = with_encoder(asked);
  if (asked.learning.head == Head::ridge) {
    open.choose(asked,
                {{"freeze-encoder", "1"}, {"augment", "0"}, {"spatial-pooling", "layout"}, {"pooling", "layout"}},
                "a ridge head needs these");
    return asked;
  }
  if (may_fit_ridge && may_blend(resolved))
    open.choose(asked, {{"head", "blend"}}, "a ridge head needs few exams, and networks add to it what they can");
  OpenOptions::Values values = {{"pooling", "mean-max"}, {"batch-size", "4"}};
  if (!encoder_spec(resolved.model).mixes_slices) values.emplace_back("adjacent", "1");
  if (asked.augment.enabled) values.insert(values.end(), {{"scale", "0"}, {"move-share", "0.5"}});
  open.choose(asked, values, "a target may be an amount");
  return asked;
}

bool drop_networks(FitOptions& options, const OpenOptions& open, int processes) {
  FitOptions alone = with_ridge_head_alone(options, processes);
  if (!open.both_obey(options, alone)) return false;
  alone.preset = options.preset;
  options = alone;
  open.choose(options, {{"head", "ridge"}}, "there is no time to train a network too. More --minutes would allow it");
  return true;
}

double choose_networks(const Dataset& probe, const Fingerprint& found, double side, double seconds, FitOptions& options,
                       const OpenOptions& open, const Hardware& hardware) {
  constexpr double most_exams_for_three_networks = 600, least_exams_for_networks = 24;
  const int processes = hardware.group.size;
  const double folds = std::max(1, options.data.folds);
  const auto exams = static_cast<double>(exams_in(probe.manifest, Split::train).size());
  const double train = folds > 1 ? exams * (1 - 1 / folds) : exams;
  // The side at which so many passes over so many exams take this share of the time.
  const auto side_within = [&](double share, const FitOptions& own, double passes, double count) {
    return std::sqrt(pixels_a_second(probe, own, hardware) * share * seconds / (passes * count * found.depth));
  };
  const auto within_limits = [](double pixels) {
    return std::clamp(pixels, least_side_for_labels, side_of_pretraining);
  };
  if (options.learning.head == Head::ridge) return within_limits(std::min(side, side_within(0.5, options, 1, exams)));
  if (train > most_exams_for_ridge)
    open.choose(options, {{"head", "trained"}}, "a ridge head cannot take so many exams");

  const bool blends = options.learning.head == Head::blend;
  side = within_limits(blends ? std::min(side, side_within(0.5, with_ridge_head_alone(options, processes), 1, exams))
                              : side);
  const int members = !open.has("members") ? options.model.members : train < most_exams_for_three_networks ? 3 : 1;
  const double passes = epochs_worth_training * folds * (blends ? cost_of_members(members) : 1) / processes;
  const auto affordable = [&](const FitOptions& own) { return side_within(0.8, own, passes, train); };
  const bool chooses = open.has("encoder") && (open.has("weights") || options.weights == "none") &&
                       !options.model.freeze_encoder && !options.model.custom_encoder;
  FitOptions chosen = chooses ? with_other_encoder(options, "small", open, processes) : options;
  const double for_networks = affordable(chosen);
  if (blends && (train < least_exams_for_networks || for_networks < 0.6 * side) &&
      drop_networks(options, open, processes))
    return side;
  if (blends)
    open.choose(options, {{"members", std::to_string(members)}},
                "each withholds some training exams, to weigh the blend on");
  if (!chooses) return within_limits(std::min(side, for_networks));

  std::string name = "small";
  for (const char* larger : {"resnet18", "convnext_tiny"}) {
    if (!open.has("weights") || for_networks < side ||
        affordable(with_other_encoder(options, larger, open, processes)) < side)
      break;
    name = larger;
  }
  open.choose(options, {{"encoder", name}},
              open.has("weights") ? "the largest that there is time to train" : "it suits random weights");
  if (name == "small") open.choose(options, {{"optimizer", "muon"}}, "it learns sooner from random weights");
  options = with_other_encoder(options, name, open, processes);
  return within_limits(std::min(side, for_networks));
}

std::pair<EpochCost, double> time_a_blend(const Dataset& dataset, const RunPlan& plan, const EpochCost& one, Log& log) {
  const RunPlan ridge = plan_of_ridge_head(dataset, plan);
  ProgressLog quiet(log);
  const Start start{.features = cached_features(dataset, ridge, quiet)};
  const std::vector<std::optional<int>> folds = folds_to_train(dataset.manifest);
  const Dataset part = with_fold_held_out(dataset, folds.front());
  const Stopwatch stopwatch;
  const Trainer fitted(part, ridge, quiet, start);
  const double members = plan.options.model.members;
  const double fits = stopwatch.elapsed() * (1.5 + 0.7 * members) * static_cast<double>(folds.size());
  return {{one.training * cost_of_members(plan.options.model.members), 0},
          fits + members * (one.training * cost_of_predicting + one.validation)};
}

}  // namespace mri
