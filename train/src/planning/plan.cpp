#include "train/src/planning/plan.h"

#include <fmt/format.h>

#include "mri/train/target_kinds.h"
#include "train/src/options/applicability.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"
#include "train/src/targets/task.h"

namespace mri {
namespace {

struct Unanswered : std::exception {
  explicit Unanswered(const Question& asked) : question(std::make_shared<Question>(asked)) {}
  std::shared_ptr<const Question> question;
};

void choose_before_the_data(Deciding& run) {
  Draft& draft = run.draft;
  const bool automatic = is_automatic(draft.options);
  if (automatic && draft.options.preset.empty()) {
    draft.options.preset = "auto";
    if (draft.is_open("keep")) draft.options.learning.keep = Keep::last;
  }
  if (!draft.options.data.fold_column.empty()) {
    if (!run.facts.table) ask({Question::About::table, {draft.options}});
    draft.options.data.folds = std::max(2, run.facts.table->folds);
  }
  if (automatic) choose_study(run);
  const bool trains_unet = draft.options.data.has_masks() && !measures_masks(draft.options);
  if (automatic && !trains_unet) choose_head_for_labels(run);
  add_implied_options(draft);
  drop_ignored(draft.options, target_choices(), draft);
  choose_for_amounts(draft);
  if (automatic) {
    trains_unet ? choose_for_masks(run) : choose_for_labels(run);
    // Too large a step is split, which keeps the effective batch.
    if (draft.is_open("slice-budget")) draft.options.shrink_to_fit = true;
  } else {
    require_weights(run);
    fill_field_with_organ(run);
  }
  require_weights(run);
  FitOptions so_far = draft.options;
  resolve_defaults(so_far, draft, run.facts.machine.processes);
}

// The spacing and the intensities that the data settled.
void take_preparation(Draft& draft, const PrepareOptions& settled) {
  if (settled.spacing && !draft.options.prepare.spacing)
    draft.note(fmt::format("Chose --spacing {}: one for all scans, at which they fit", *settled.spacing));
  draft.options.prepare = settled;
  if (!settled.intensity.keeps_values() || !draft.options.augment.enabled) return;
  draft.choose("a quantitative map must keep its values", [](FitOptions& options) {
    options.augment.contrast = options.augment.gamma = options.augment.bias_field = 0;
  });
}

void choose_schedule(Deciding& run) {
  Draft& draft = run.draft;
  const RunPlan first = plan_candidates(run);
  if (draft.options.preset == "auto" && draft.is_open("epochs")) ask_for_first_result(run, first);
  const bool has_decoders = measures_masks(draft.options);
  if (!takes_steps(draft.options.learning) && !has_decoders) return;
  if (has_decoders && draft.options.preset != "auto")
    draft.choose("decoders learn much in their first steps", [](FitOptions& options) { options.learning.epochs = 3; });
  if (draft.options.preset == "auto" && draft.is_open("epochs")) {
    choose_length(run, first);
  } else if (draft.options.minutes) {
    draft.warn("--minutes does not set the run's length, since --epochs is given.");
  }
  if (!has_residual_unet(draft.options)) return;
  draft.choose("these suit a residual U-Net", [](FitOptions& options) {
    options.learning.warmup = options.learning.epochs / 20.0;
    options.learning.weight_decay = 0.1;
  });
}

RunPlan decide(Deciding& run) {
  Draft& draft = run.draft;
  const bool is_new = !run.asked.stored;
  if (is_new) choose_before_the_data(run);
  if (run.facts.dataset == nullptr) ask({Question::About::dataset, {run.resolved()}});
  const Dataset& dataset = *run.facts.dataset;
  if (is_new) {
    take_preparation(draft, dataset.prepare);
    meet_limits_of_data(run, dataset.manifest);
  }
  resolve_defaults(draft.options, draft, run.facts.machine.processes);
  declare_data(dataset, draft.options);
  if (is_new) {
    drop_ignored(draft.options, dataset.manifest, draft);
    choose_schedule(run);
  }
  draft.options.minutes.reset();
  RunPlan plan = plan_candidates(run);
  if (plan.model.mask_classes == 0) return plan;
  if (!run.facts.slices_at_once) ask({Question::About::evaluation, plan});
  plan.candidates.front().slices_at_once = *run.facts.slices_at_once;
  return plan;
}

}  // namespace

void ask(const Question& question) { throw Unanswered(question); }

FitOptions Deciding::resolved(FitOptions options) const {
  Log quiet;
  resolve_defaults(options, quiet, facts.machine.processes);
  return options;
}

double Deciding::seconds() const { return 60 * draft.options.minutes.value_or(default_minutes); }

double Deciding::memory_bytes() const {
  return draft.options.memory_gb ? 1e9 * *draft.options.memory_gb : facts.machine.device_bytes;
}

const Fingerprint& Deciding::scans() const {
  const auto found = facts.scans.find(draft.options.prepare.slice_plane);
  if (found == facts.scans.end()) ask({Question::About::scans, {resolved()}});
  return found->second;
}

const NetworkCost& Deciding::cost_of(const FitOptions& options) const {
  const std::string key = resolved_encoder(options) + (options.model.freeze_encoder ? " frozen" : "");
  if (!facts.costs.contains(key)) ask({Question::About::cost, {resolved(options)}, key});
  return facts.costs.at(key);
}

std::string Deciding::lack_of_weights(const FitOptions& options, const std::string& remedy) const {
  const FitOptions own = resolved(options);
  if (own.weights == "none") return "";
  if (!facts.weights.contains(own.weights)) ask({Question::About::weights, {own}, own.weights, 0, remedy});
  return facts.weights.at(own.weights);
}

Planned plan(const Asked& asked, const Facts& facts) {
  Deciding run{asked, facts, Draft(asked.options)};
  try {
    RunPlan decided = decide(run);
    return {std::nullopt, std::move(decided), run.draft.notes};
  } catch (const Unanswered& unanswered) {
    return {*unanswered.question, {}, run.draft.notes};
  }
}

}  // namespace mri
