// Which candidates a run has, and whether they can be had.

#include <fmt/format.h>

#include <set>

#include "mri/train/config.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"

namespace mri {
namespace {

// The reverse of as_member_of_blend().
ModelDescription as_trained(ModelDescription member, const ModelDescription& blend) {
  member.outputs = blend.outputs;
  member.covariates = blend.covariates;
  return member;
}

RunPlan plan_blend(Deciding& run) {
  const std::optional<ModelDescription>& stored = run.asked.stored;
  const CandidatePlan network = plan_network(
      run, stored ? std::optional(as_trained(stored->blended.at(1).blended.at(0), *stored)) : std::nullopt);
  const FitOptions& options = run.draft.options;
  FitOptions of_ridge = ridge_head_of(options);
  of_ridge.model.adjacent = stored && stored->blended.at(0).channels > 1;
  const CandidatePlan ridge = plan_ridge(
      run, run.resolved(of_ridge), stored ? std::optional(as_trained(stored->blended.at(0), *stored)) : std::nullopt);
  RunPlan plan{options, {ridge, network}};
  plan.candidates.back().options.learning.head = Head::trained;
  plan.candidates.back().options.learning.keep = Keep::last;

  std::vector members = {ridge.model, describe_blend(network.model, std::vector(options.model.members, network.model))};
  for (const std::string& name : registered_candidates()) {
    members.push_back(describe_blend(network.model, {}));
    members.back().kind = name;
  }
  plan.model = stored ? *stored : describe_blend(network.model, members);
  for (const ModelDescription& own : plan.model.blended) {
    if (!own.kind.empty()) plan.candidates.push_back({{options, own}, own.kind});
  }
  return plan;
}

}  // namespace

FitOptions ridge_head_of(FitOptions options) {
  const std::string encoder = resolved_encoder(options);
  const LearningOptions blend = std::exchange(options.learning, {.head = Head::ridge});
  options.learning.balance_classes = blend.balance_classes;
  options.learning.seed = blend.seed;
  options.model = {.encoder = blend.ridge_encoder == same_encoder ? encoder : blend.ridge_encoder,
                   .pooling = "layout",
                   .spatial_pooling = "focal",
                   .freeze_encoder = true};
  if (blend.ridge_encoder != same_encoder) options.weights = "auto";
  options.norm = NormMode::automatic;
  options.augment = {.enabled = false};
  options.sampling = {};
  return options;
}

bool drop_networks(Deciding& run, std::string_view why) {
  Draft& draft = run.draft;
  FitOptions alone = ridge_head_of(draft.options);
  // The preset sets --keep.
  const auto is_given = [&](const std::string& name) { return name != "keep" && !draft.is_open(name); };
  if (std::ranges::any_of(options_of_steps, is_given) || !draft.would_obey(alone)) return false;
  draft.options = alone;
  draft.note(fmt::format("Chose --head ridge: {}", why));
  return true;
}

void meet_limit_of_ridge(Deciding& run, int exams) {
  FitOptions& options = run.draft.options;
  if (exams <= most_exams_for_ridge || is_lone_network(options.learning)) return;
  const bool is_from_preset = options.preset == "quick" && !(options.given && options.given->names("head"));
  if (!run.draft.is_open("head") && !is_from_preset) {
    throw Error(fmt::format("A ridge head takes up to {} training exams, and there are {}. Pass --head trained.",
                            most_exams_for_ridge, exams));
  }
  options.learning.head = Head::trained;
  if (options.model.spatial_pooling == "focal" && run.draft.is_open("spatial-pooling"))
    options.model.spatial_pooling = "layout";
  if (run.draft.is_open("ridge-encoder")) options.learning.ridge_encoder = LearningOptions().ridge_encoder;
  run.draft.note("Chose --head trained: a ridge head cannot take so many exams");
}

void meet_limits_of_data(Deciding& run, const Manifest& manifest) {
  size_t most_exams = 0, fewest_patients = manifest.exams.size();
  for (const std::optional<int> fold : folds_to_train(manifest)) {
    std::multiset<std::string_view> patients;
    for (const Exam& exam : manifest.exams) {
      if (exam.split == Split::train && (!fold || exam.fold != fold)) patients.insert(exam.patient);
    }
    most_exams = std::max(most_exams, patients.size());
    fewest_patients = std::min(fewest_patients, std::set(patients.begin(), patients.end()).size());
  }
  meet_limit_of_ridge(run, static_cast<int>(most_exams));
  const int members = run.draft.options.model.members, needed = 2 * withheld_parts(members);
  if (run.draft.options.learning.head != Head::blend || std::cmp_greater_equal(fewest_patients, needed) ||
      drop_networks(run, "a blend needs more training patients"))
    return;
  throw Error(fmt::format("--head blend with --members {} needs {} training patients or more.", members, needed));
}

void require_weights(const Deciding& run, bool of_network) {
  const FitOptions& options = run.draft.options;
  if (const std::string lack = of_network ? run.lack_of_weights(options) : ""; !lack.empty()) throw Error(lack);
  if (options.learning.head != Head::blend) return;
  const std::string lack = run.lack_of_weights(ridge_head_of(options),
                                               fmt::format("The ridge head's {} needs them. With --ridge-encoder same, "
                                                           "it takes the networks' encoder and --weights instead.",
                                                           options.learning.ridge_encoder));
  if (!lack.empty()) throw Error(lack);
}

RunPlan plan_candidates(Deciding& run) {
  const Head head = run.draft.options.learning.head;
  if (head == Head::blend) return plan_blend(run);
  const CandidatePlan only =
      head == Head::ridge ? plan_ridge(run, run.draft.options, run.asked.stored) : plan_network(run, run.asked.stored);
  return {run.draft.options, {only}, only.model};
}

}  // namespace mri
