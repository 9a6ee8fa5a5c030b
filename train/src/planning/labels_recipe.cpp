#include <fmt/format.h>

#include <cmath>

#include "mri/train/target_kinds.h"
#include "train/src/options/applicability.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"

namespace mri {
namespace {

// Encoders shrink a slice 16 or 32 times, and were pretrained at 224 pixels.
double within_limits(double side) { return std::clamp(side, 64.0, 224.0); }

Field field_for_labels(const Deciding& run) {
  const Fingerprint& found = run.scans();
  if (const std::optional<Organ> organ = organ_of(run)) return {organ->field, "the organ"};
  if (found.has_sizes && 1.05 * found.field_of_body < found.field) return {1.05 * found.field_of_body, "the body"};
  return {found.field, "nearly every slice"};
}

FitOptions with_encoder(FitOptions options, const std::string& name) {
  options.model.encoder = name;
  return options;
}

// Says how to get them, if they are not.
bool are_at_hand(Deciding& run, const FitOptions& options) {
  const std::string lack = run.lack_of_weights(options);
  if (!lack.empty()) {
    run.draft.warn(
        fmt::format("{} The run goes on without them. To have them, run `hf download {} model.safetensors` where there "
                    "is a network, "
                    "with the same HF_HOME.",
                    lack.substr(0, lack.find('\n')), run.resolved(options).weights));
  }
  return lack.empty();
}

// The usual one, or else any whose weights are at hand.
std::string frozen_encoder_at_hand(Deciding& run) {
  FitOptions frozen;
  if (are_at_hand(run, frozen)) return default_encoder;
  for (const EncoderSpec& encoder : encoders().all()) {
    if (!encoder.hub_name.empty() && run.lack_of_weights(with_encoder(frozen, encoder.name)).empty())
      return encoder.name;
  }
  return "small";
}

void choose_frozen_encoder(Deciding& run) {
  const LearningOptions& learning = run.draft.options.learning;
  const bool blends = learning.head == Head::blend;
  if (blends
          ? !run.draft.is_open("ridge-encoder") || learning.ridge_encoder == same_encoder
          : !run.draft.options.model.freeze_encoder || !run.draft.is_open("encoder") || !run.draft.is_open("weights"))
    return;
  const std::string name = frozen_encoder_at_hand(run);
  if (name == default_encoder) return;
  run.draft.choose(
      name == "small" ? "no pretrained weights are at hand" : "its weights are at hand",
      [&](FitOptions& options) { (blends ? options.learning.ridge_encoder : options.model.encoder) = name; });
}

// The side at which so many passes over so many exams take this share of the time.
double side_within(const Deciding& run, double share, const FitOptions& options, double passes, double exams) {
  return std::sqrt(run.cost_of(options).pixels_a_second * share * run.seconds() /
                   (passes * exams * run.scans().depth * run.scans().channels));
}

// A step can shrink to one exam. A graph holds as much again, and an optimiser four copies of the weights.
bool fits_in_memory(const Deciding& run, const FitOptions& options, double side) {
  const NetworkCost& cost = run.cost_of(options);
  const MachineFacts& machine = run.facts.machine;
  const double step = cost.bytes_a_pixel * side * side * run.scans().deepest;
  // A GPU may keep the stacks in a third of its memory.
  return (machine.has_graphs && options.cuda_graph ? 2 : 1) * step + 5 * cost.weight_bytes <=
         run.memory_bytes() * (machine.is_gpu ? 2.0 / 3 : 1);
}

// The encoder sees each slice twice, and the host keeps its maps. Decoders learn on windows, which need whole cells.
double side_for_decoders(const Deciding& run, double side) {
  constexpr double bytes_a_pixel = 20, coarsest_cell = 32, window = 96;
  const Fingerprint& found = run.scans();
  const double exams = std::max(found.exams, run.facts.table.value().exams);
  const double host = run.facts.machine.is_gpu ? run.facts.machine.host_bytes : run.memory_bytes();
  const double affordable = std::min(side_within(run, 0.4, run.draft.options, 2, exams),
                                     std::sqrt(0.5 * host / (bytes_a_pixel * exams * found.depth * found.channels)));
  if (std::min(side, affordable) <= window) return within_limits(std::min(side, affordable));
  return within_limits(coarsest_cell *
                       std::min(std::ceil(side / coarsest_cell), std::floor(affordable / coarsest_cell)));
}

// For slices that have `side` pixels as scanned. Returns the side that there is time for.
double choose_networks(Deciding& run, double side, bool chooses_encoder) {
  constexpr double most_exams_for_three_networks = 600, least_exams_for_networks = 24, epochs_worth_training = 12;
  Draft& draft = run.draft;
  const FitOptions& options = draft.options;
  const double folds = std::max(1, options.data.folds), exams = run.scans().exams;
  const double train = folds > 1 ? exams * (1 - 1 / folds) : exams;
  meet_limit_of_ridge(run, static_cast<int>(std::ceil(train)));
  if (measures_masks(options)) return side_for_decoders(run, side);
  if (options.learning.head == Head::ridge)
    return within_limits(std::min(side, side_within(run, 0.5, options, 1, exams)));

  const bool blends = options.learning.head == Head::blend;
  side = within_limits(blends ? std::min(side, side_within(run, 0.5, ridge_head_of(options), 1, exams)) : side);
  const int members = !draft.is_open("members") ? options.model.members : train < most_exams_for_three_networks ? 3 : 1;
  const double passes =
      epochs_worth_training * folds * (blends ? cost_of_members(members) : 1) / run.facts.machine.processes;
  const auto affordable = [&](const FitOptions& own) { return side_within(run, 0.8, own, passes, train); };
  const double for_networks = affordable(chooses_encoder ? with_encoder(options, "small") : options);
  if (blends && train < least_exams_for_networks && drop_networks(run, "a network needs more training exams"))
    return side;
  // The candidates share one size, and detail is worth more to a ridge head than a network is.
  if (blends && for_networks < 0.85 * side &&
      drop_networks(run, "there is no time to train a network too. More --minutes would allow it"))
    return side;
  if (blends)
    draft.choose("each withholds some training exams, to weigh the blend on",
                 [&](FitOptions& own) { own.model.members = members; });
  if (!chooses_encoder) return within_limits(std::min(side, for_networks));

  std::vector<std::string> possible;
  for (const char* larger : {"resnet18", "convnext_tiny"}) {
    const FitOptions own = with_encoder(options, larger);
    if (!draft.is_open("weights") || for_networks < side || affordable(own) < side || !fits_in_memory(run, own, side))
      break;
    possible.insert(possible.begin(), larger);
  }
  const auto best = std::ranges::find_if(
      possible, [&](const std::string& name) { return are_at_hand(run, with_encoder(options, name)); });
  draft.choose(draft.is_open("weights") ? "the largest that the time, the memory and the weights at hand allow"
                                        : "it suits random weights",
               [&](FitOptions& own) { own.model.encoder = best == possible.end() ? "small" : *best; });
  if (best == possible.end())
    draft.choose("it learns sooner from random weights",
                 [](FitOptions& own) { own.learning.optimizer = Optimizer::muon; });
  return within_limits(std::min(side, for_networks));
}

}  // namespace

void choose_head_for_labels(Deciding& run) {
  Draft& draft = run.draft;
  if (draft.options.learning.head == Head::ridge) {
    return draft.choose("a ridge head needs these", [](FitOptions& options) {
      options.model.freeze_encoder = true;
      options.augment.enabled = false;
      options.model.pooling = "layout";
      options.model.spatial_pooling = options.data.with_masks ? "layout" : "focal";
    });
  }
  if (!run.asked.has_own_loss && !run.asked.has_own_augmentation && may_blend(draft.options)) {
    draft.choose("a ridge head needs few exams, and networks add to it what they can",
                 [](FitOptions& options) { options.learning.head = Head::blend; });
  }
  draft.choose("a target may be an amount", [](FitOptions& options) {
    options.model.pooling = "mean-max";
    options.plan.batch_size = 4;
    options.model.adjacent = options.model.adjacent || !encoder_spec(options).mixes_slices;
    if (!options.augment.enabled) return;
    options.augment.scale = 0;
    options.augment.move_share = 0.5;
  });
}

void choose_for_labels(Deciding& run) {
  Draft& draft = run.draft;
  const FitOptions& options = draft.options;
  const bool chooses_encoder = draft.is_open("encoder") && (draft.is_open("weights") || options.weights == "none") &&
                               !options.model.freeze_encoder && !options.model.custom_encoder;
  // Refusals come before the first look at the scans, which takes as long as preparing them.
  static_cast<void>(run.resolved());
  choose_frozen_encoder(run);
  require_weights(run, /*of_network=*/!chooses_encoder);
  // Less padding saves a decoder time, but a frozen encoder sees more in wide slices.
  if (options.data.with_masks) choose_plane(run);
  const Field field = field_for_labels(run);
  const double side = choose_networks(run, size_to_hold(field.side / run.scans().pixel), chooses_encoder);
  drop_ignored(draft.options, target_choices(), draft);
  choose_grid(run, field, static_cast<int>(side) / 8 * 8);
}

}  // namespace mri
