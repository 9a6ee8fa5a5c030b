#include "train/src/candidates/learning_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/train/config.h"
#include "train/src/candidates/candidate_plan.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

std::string on_learning(const FitOptions& options, const FitResult& result) {
  const LearningOptions& learning = options.learning;
  if (learning.head == Head::ridge) {
    return "The head was a blend of ridge regressions, one on each kind of standardised feature. Their strengths, "
           "their weights and the "
           "scale of the result were chosen by leaving out one training patient at a time. ";
  }
  Cells settings = {fmt::format("learning rate {:g}", learning.lr.value_or(0))};
  if (learning.encoder_lr && !options.model.freeze_encoder)
    settings.push_back(fmt::format("{:g} in the encoder", *learning.encoder_lr));
  settings.push_back(word_for("lr-scheduler", options) + " schedule");
  if (learning.warmup > 0) settings.push_back(fmt::format("warm-up of {:g} epochs", learning.warmup));
  settings.push_back(fmt::format("weight decay {:g}", learning.weight_decay));
  if (learning.clip_norm > 0) settings.push_back(fmt::format("gradients clipped at {:g}", learning.clip_norm));
  if (learning.layer_decay < 1) settings.push_back(fmt::format("layer-wise decay {:g}", learning.layer_decay));
  if (options.model.dropout > 0) settings.push_back(fmt::format("dropout {:g}", options.model.dropout));
  if (options.model.drop_path > 0) settings.push_back(fmt::format("stochastic depth {:g}", options.model.drop_path));
  if (learning.ema > 0) settings.push_back(fmt::format("weights averaged with decay {:g}", learning.ema));
  if (options.plan.slice_budget && options.plan.batching == Batching::packed) {
    settings.push_back(
        fmt::format("up to {} slices an update", *options.plan.slice_budget * learning.accumulate.value_or(1)));
  } else if (options.plan.batch_size) {
    settings.push_back(fmt::format("{} exams an update", *options.plan.batch_size * learning.accumulate.value_or(1)));
  }
  settings.push_back(fmt::format("seed {}", learning.seed));
  Cells losses;
  for (const Targets* targets : targets_of(options)) losses = losses + targets->losses(options);
  Cells metrics = result.metrics;
  metrics.erase(std::unique(metrics.begin(), metrics.end()), metrics.end());
  return fmt::format(
      "{} minimised {} for {} epochs{} ({}). {}. ",
      learning.optimizer == Optimizer::muon ? "Muon, with AdamW for all but the convolutions," : "AdamW",
      listed(losses), learning.epochs,
      learning.patience > 0 ? fmt::format(", or until {} in a row had not improved validation", learning.patience) : "",
      fmt::join(settings, ", "),
      result.chose_epoch && learning.epochs > 1
          ? fmt::format("The epoch with the best validation {} was kept, which biases the validation figures upwards",
                        listed(metrics))
          : "The last epoch was kept");
}

constexpr const char* on_focus =
    "The frozen features were also pooled at each stack's bright and dark blobs, which were found without labels, from "
    "the Hessian at five scales. ";

std::string on_blend(const FitOptions& options) {
  if (options.learning.head != Head::blend) return "";
  const int members = options.model.members;
  return fmt::format(
      "{} without {} of the training patients{}. The scores were blended with those of ridge regressions on a frozen "
      "{}'s "
      "features and on measures of the greys, with weights that were fitted on the withheld patients. {}",
      members == 1 ? "This network was trained" : fmt::format("{} such networks were trained, each", members),
      members == 1 ? "a sixth" : fmt::format("1/{}", members),
      options.learning.test_flip ? ", and without flips where sides told a target in the training exams" : "",
      options.learning.ridge_encoder == same_encoder ? word_for("encoder", options) : options.learning.ridge_encoder,
      members == 1 ? ""
                   : "Where the first network added nothing to those on its withheld patients, the others were not "
                     "trained and none was used. ");
}

}  // namespace

std::string describe_learning(const FitOptions& options, const FitResult& result, bool is_focal) {
  std::string text = on_learning(options, result) + on_blend(options) + (is_focal ? on_focus : "");
  for (const CandidateResult& candidate : result.candidates) {
    if (candidate.name != ridge_name && candidate.name != network_name && candidate.name != masks_name)
      text += fmt::format("The blend also weighed the candidate \"{}\". ", candidate.name);
  }
  return text;
}

}  // namespace mri
