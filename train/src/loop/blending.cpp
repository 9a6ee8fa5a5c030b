#include "train/src/loop/blending.h"

#include <fmt/format.h>

#include "models/internal/files/weights.h"
#include "models/internal/hub/hub.h"
#include "train/internal/run/layout.h"
#include "train/src/loop/features.h"
#include "train/src/options/defaults.h"
#include "train/src/run/checkpoint.h"
#include "train/src/step/ridge_head.h"

namespace mri {
namespace {

// It validates on the withheld exams, and never meets those that will judge the blend.
Dataset as_network_sees(Dataset part, const std::vector<int>& withheld) {
  for (const int exam : exams_in(part.manifest, Split::valid)) part.manifest.exams[exam].split = Split::test;
  for (const int exam : withheld) part.manifest.exams[exam].split = Split::valid;
  // One model predicts them, whichever of the run's folds they are in.
  for (Exam& exam : part.manifest.exams) exam.fold.reset();
  return part;
}

}  // namespace

void fetch_ridge_weights(const FitOptions& blend, Log& log) {
  const std::string weights = with_ridge_head_alone(blend, 1).weights;
  if (weights == blend.weights || !is_hub_name(weights)) return;
  fetch_from_hub(
      weights, log,
      fmt::format("The ridge head's {} needs them. With --ridge-encoder same, it takes the networks' encoder "
                  "and --weights instead.",
                  blend.learning.ridge_encoder));
}

RunPlan plan_of_ridge_head(const Dataset& dataset, const RunPlan& networks, std::optional<ModelDescription> stored) {
  if (stored) stored->tuned.clear();
  Log quiet;
  return plan_run(dataset, with_ridge_head_alone(networks.options, networks.hardware.group.size), networks.hardware,
                  quiet, networks.extensions, stored);
}

Blending::Blending(const Dataset& dataset, const RunPlan& networks, const std::optional<ModelDescription>& stored,
                   Log& log)
    : networks_(networks),
      log_(log),
      ridge_(plan_of_ridge_head(dataset, networks, stored)),
      whole_(ridge_),
      features_(cached_features(dataset, ridge_, log)) {
  whole_.model.tuned.assign(networks.options.model.members, networks.model);
}

Start Blending::with_networks(const Dataset& part, const std::filesystem::path& run, std::optional<int> fold,
                              const TrainNetwork& train) const {
  Start start{.features = features_};
  Log quiet;
  if (CheckpointFiles(model_folder(run, fold)).read(quiet).value_or(Checkpoint{}).schedule.epochs_done > 0)
    return start;

  RunPlan plan = networks_;
  if (plan.options.learning.test_flip) {
    const bool harms = plan.hardware.group.max(sides_tell_targets(part, ridge_, features_) ? 1 : 0) == 1;
    if (harms) plan.options.augment.flip = Flip::none;
    log_.note(harms ? "No flips: in these training exams, the side on which things lie tells a target"
                    : "Flips stay: in these training exams, sides tell no target");
  }
  const int members = plan.options.model.members;
  std::vector<at::Tensor> features = {features_};
  for (const std::vector<int>& withheld : withheld_exams(part, members)) {
    const int member = static_cast<int>(start.tuned.size());
    plan.options.learning.seed = networks_.options.learning.seed ^ member;
    log_.note(fmt::format("Network {} of {}, which validates on {} of the training exams", member + 1, members,
                          withheld.size()));
    start.tuned.push_back(train(as_network_sees(part, withheld), plan, network_folder(run, member)));
    Classifier network(plan.model, {});
    load_state(network, start.tuned.back(), network_folder(run, member));
    network.eval();
    features.push_back(compute_features(network, part, plan, log_));
  }
  start.features = at::cat(features, 1);
  return start;
}

void Blending::remove_networks(const std::filesystem::path& run, std::optional<int> fold) const {
  for (int member = 0; member < networks_.options.model.members; ++member) {
    // The weights go first, since weights without a checkpoint would stop a run that resumes.
    for (const char* name : {"best.safetensors", "last.safetensors", "predictions.csv",
                             "checkpoint.previous.safetensors", "checkpoint.safetensors"})
      std::filesystem::remove(model_folder(network_folder(run, member), fold) / name);
  }
}

}  // namespace mri
