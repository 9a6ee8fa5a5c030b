#include "train/src/candidates/network.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "train/internal/run/layout.h"
#include "train/src/candidates/training_loop.h"
#include "train/src/run/history.h"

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

ModelPlan for_member(ModelPlan plan, int member, Flip flip) {
  plan.options.learning.seed ^= member;
  plan.options.augment.flip = flip;
  return plan;
}

}  // namespace

Fitted Network::train(const Dataset& part, const ModelPlan& plan, const std::filesystem::path& run,
                      const Fold& fold) const {
  TrainingLoop loop(part, plan, run_.hardware, run_.extensions,
                    {.features = plan.on_features ? run_.features(plan).by_slice : at::Tensor()}, run, fold.number,
                    fold.log);
  const ModelResult epochs = loop.run(run_.begin(part, loop.progress()));
  const Checkpoint& last = loop.progress();
  return {.weights = loop.weights(),
          .outputs = last.kept_rows,
          .epochs = epochs,
          .candidates = {{network_name, seconds_of_epochs(last.history),
                          mean_metric(loop.task(), part.manifest, last.kept_rows)}}};
}

Flip Network::flip_for(const Fold& fold) const {
  if (!plan_.options.learning.test_flip) return plan_.options.augment.flip;
  const bool harms = run_.hardware.group.max(flips_mislead_(fold) ? 1 : 0) == 1;
  fold.log.note(harms ? "No flips: in these training exams, the side on which things lie tells a target"
                      : "Flips stay: in these training exams, sides tell no target");
  return harms ? Flip::none : plan_.options.augment.flip;
}

Fitted Network::fit(const Fold& fold) {
  if (fold.withheld.empty()) return train(fold.dataset, plan_, run_.folder, fold);
  const Flip flip = flip_for(fold);
  const auto members = static_cast<int>(fold.withheld.size());
  const int64_t scores = plan_.model.score_count();
  const std::vector<int> valid = exams_in(fold.dataset.manifest, Split::valid);
  Fitted all{.weights = {{"weight", at::ones({members, scores}) / members}, {"bias", at::zeros({scores})}},
             .held_out = at::full({std::ssize(fold.train), scores}, NAN, at::kDouble),
             .validation = at::zeros({std::ssize(valid), scores}, at::kDouble),
             .candidates = {{network_name}}};
  for (int member = 0; member < members; ++member) {
    std::vector<int> exams = exams_at(fold, fold.withheld[member]);
    const int64_t withheld = std::ssize(exams);
    fold.log.note(
        fmt::format("Network {} of {}, which validates on {} of the training exams", member + 1, members, withheld));
    const Fitted own = train(as_network_sees(fold.dataset, exams), for_member(plan_, member, flip),
                             network_folder(run_.folder, member), fold);
    const NamedTensors weights = without_output_layer(own.weights);
    all.weights.merge(with_prefix(member_prefix(member), weights));
    exams.insert(exams.end(), valid.begin(), valid.end());
    const at::Tensor both = scores_by(as_member_of_blend(plan_.model), weights, exams, fold, run_.hardware.device);
    all.held_out.index_copy_(0, fold.withheld[member], both.slice(0, 0, withheld));
    all.validation.add_(both.slice(0, withheld) / members);
    all.candidates[0].seconds += own.candidates[0].seconds;
    if (member > 0 || members == 1 || fold.adds(all.held_out)) continue;
    fold.log.note("The network adds nothing to the ridge head on those exams, so no further ones are trained");
    for (int other = 1; other < members; ++other) all.weights.merge(with_prefix(member_prefix(other), weights));
    all.dropped = true;
    break;
  }
  return all;
}

// Their metrics stay.
void Network::clean_up(const Fold& fold) {
  for (int member = 0; member < std::ssize(fold.withheld); ++member) {
    // The weights go first, since weights without a checkpoint would stop a run that resumes.
    for (const char* name : {"best.safetensors", "last.safetensors", "predictions.csv",
                             "checkpoint.previous.safetensors", "checkpoint.safetensors"})
      std::filesystem::remove(model_folder(network_folder(run_.folder, member), fold.number) / name);
  }
}

}  // namespace mri
