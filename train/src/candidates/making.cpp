// From a run's plan to its candidates.

#include <fmt/format.h>

#include "train/internal/run/layout.h"
#include "train/src/candidates/blend.h"
#include "train/src/candidates/measured_masks.h"
#include "train/src/candidates/network.h"
#include "train/src/candidates/ridge.h"
#include "train/src/options/heads.h"
#include "train/src/run/model_writer.h"
#include "train/src/step/learner.h"

namespace mri {
namespace {

Registry<CandidateSpec>& candidate_specs() {
  static Registry<CandidateSpec> all("candidate");
  return all;
}

// For a candidate that is fitted whole: saves each fold at its end, and takes one that is saved as it is.
class Checkpointed : public Candidate {
 public:
  Checkpointed(const RunContext& run, std::unique_ptr<Candidate> candidate)
      : run_(run), candidate_(std::move(candidate)) {}

  Fitted fit(const Fold& fold) override {
    const std::filesystem::path folder = model_folder(run_.folder, fold.number);
    CheckpointFiles files(folder);
    Checkpoint saved = files.read(fold.log).value_or(Checkpoint{});
    const bool is_new = saved.kept_rows.empty();
    if (is_new) {
      const Fitted fitted = candidate_->fit(fold);
      saved = {};
      saved.kept_weights = fitted.weights;
      saved.kept_rows = saved.last_rows = fitted.outputs;
      saved.candidates = fitted.candidates;
    }
    saved.state = as_state(saved.kept_weights);
    ModelOrigin origin = run_.begin(fold.dataset, saved);
    if (run_.hardware.group.leads()) {
      FitOptions options = run_.plan.candidates.front().options;
      options.model.adjacent = run_.plan.options.model.adjacent;  // a batch must serve every candidate
      const std::unique_ptr<Task> task = make_task(fold.dataset, options, at::kCPU);
      ModelWriter writer(folder, files, *task, {options, run_.plan.model}, std::move(origin),
                         is_new ? Checkpoint{} : saved, candidate_->shared_weights());
      if (is_new) writer.save(saved);
      writer.wait();
      candidate_->clean_up(fold);
    }
    const auto& should_stop = run_.extensions.should_stop;
    if (run_.hardware.group.max(should_stop && should_stop() ? 1 : 0) == 1) throw stopped_in(folder);
    const LearningOptions& learning = run_.plan.options.learning;
    const int epochs = takes_steps(learning) ? learning.epochs : 0;
    return {.weights = saved.kept_weights,
            .outputs = saved.kept_rows,
            .epochs = {fold.number.value_or(0), epochs, epochs},
            .candidates = saved.candidates};
  }

 private:
  const RunContext& run_;
  std::unique_ptr<Candidate> candidate_;
};

}  // namespace

bool register_candidate(const CandidateSpec& spec) {
  if (spec.name == ridge_name || spec.name == network_name || spec.name == masks_name)
    throw Error(fmt::format("There is more than one candidate called {}.", spec.name));
  return candidate_specs().add(spec) && model_kinds().add({spec.name, spec.make_model});
}

std::vector<std::string> registered_candidates() { return candidate_specs().names(); }

std::unique_ptr<Candidate> make_candidate(const RunContext& run) {
  std::vector<std::unique_ptr<Candidate>> all;
  std::function<bool(const Fold&)> flips_mislead;
  for (const CandidatePlan& plan : run.plan.candidates) {
    if (plan.name == ridge_name) {
      auto ridge = std::make_unique<Ridge>(run, plan);
      flips_mislead = std::bind_front(&Ridge::sides_tell_targets, ridge.get());
      all.push_back(std::move(ridge));
    } else if (plan.name == masks_name) {
      all.push_back(std::make_unique<MeasuredMasks>(run, plan));
    } else if (plan.name == network_name) {
      all.push_back(std::make_unique<Network>(run, plan, flips_mislead));
    } else {
      all.push_back(candidate_specs().at(plan.name).make(plan.model));
    }
  }
  if (all.size() > 1) return std::make_unique<Checkpointed>(run, std::make_unique<Blender>(run, std::move(all)));
  if (run.plan.candidates.front().name == network_name) return std::move(all.front());
  return std::make_unique<Checkpointed>(run, std::move(all.front()));
}

}  // namespace mri
