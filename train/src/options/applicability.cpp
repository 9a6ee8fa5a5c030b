#include "train/src/options/applicability.h"

#include <fmt/format.h>

#include "mri/base/config.h"
#include "mri/models/aggregators.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"

namespace mri {
namespace {

struct Exclusion {
  bool holds;
  std::vector<std::string> names;
  std::string reason;  // follows "--name"
  bool resets = true;
};

// A run's config names every option, so a file's word counts only where it differs from what is `usual`.
void apply_exclusions(const std::vector<Exclusion>& exclusions, const Options& own, const Options& usual,
                      const Options& defaults, const std::optional<GivenOptions>& given, Log& log) {
  std::set<std::string> told;
  for (const auto& [holds, names, reason, resets] : exclusions) {
    if (!holds) continue;
    for (const std::string& name : names) {
      const Option& option = option_named(own, name);
      const Option& by_default = option_named(defaults, name);
      const bool chosen = option.get() != option_named(usual, name).get() && option.get() != by_default.get();
      if ((chosen || (given && given->as_flags.contains(name))) && told.insert(name).second)
        log.warn(fmt::format("--{} {}.", name, reason));
      if (resets) copy_value(by_default, option);
    }
  }
}

void exclude(const std::vector<Exclusion>& exclusions, FitOptions& options, Log& log) {
  FitOptions usual, defaults;
  if (!options.preset.empty()) apply_preset(options.preset, usual);
  apply_exclusions(exclusions, all_of(describe(options)), all_of(describe(usual)), all_of(describe(defaults)),
                   options.given, log);
}

std::vector<Exclusion> of_batching(const PlanOptions& plan, const std::optional<GivenOptions>& given) {
  const bool packed = plan.batching == Batching::packed;
  // A config holds both the batch size and the budget that it led to.
  const bool both_chosen = plan.slice_budget && (!given || given->as_flags.contains("slice-budget"));
  return {{!packed, {"slice-budget"}, "has no effect unless --batching is packed", false},
          {packed && both_chosen && (!given || given->as_flags.contains("batch-size")),
           {"batch-size"},
           "has no effect beside --slice-budget",
           false}};
}

bool has_times(const DataOptions& options, const Choices& choices) {
  return std::ranges::any_of(
      choices.targets, [&](const TargetOption& kind) { return kind.is_timed && options.outcomes.contains(kind.name); });
}

// The encoder's rate follows --lr unless it was chosen. A run's config holds it even where it was only the default.
void keep_rates_in_step(FitOptions& options, Log& log) {
  const std::optional<GivenOptions>& given = options.given;
  std::optional<double>& rate = options.learning.encoder_lr;
  if (!rate || !given || !given->as_flags.contains("lr") || given->as_flags.contains("encoder-lr")) return;
  if (rate == encoder_spec(options).pretrained_rate) {
    rate.reset();
  } else {
    log.warn(fmt::format("The encoder keeps the config's rate of {}. For it to follow --lr, pass --encoder-lr auto.",
                         *rate));
  }
}

}  // namespace

void drop_ignored(FitOptions& options, const Choices& choices, Log& log) {
  const EncoderSpec encoder = encoder_spec(options);
  const bool segment = options.data.segment;
  const Scheduler scheduler = options.learning.scheduler;
  const bool may_be_ridge = options.model.freeze_encoder && !options.augment.enabled &&
                            options.data.slice_labels.empty() && aggregators().at(options.model.pooling).is_linear;
  const bool asks_blend = options.learning.head == Head::blend, blends = asks_blend && may_blend(options);
  const bool asks_scale = options.prepare.fit == Fit::scale && options.given && options.given->as_flags.contains("fit");
  std::vector<Exclusion> all = of_batching(options.plan, options.given);
  all.insert(
      all.end(),
      {
          {segment,
           {"task", "positive", "negative", "pooling", "spatial-pooling", "balance-classes", "drop-series"},
           "has no effect with --segment"},
          {is_whole_unet(encoder.name),
           {"encoder-lr"},
           fmt::format("has no effect, since {} has no encoder apart", encoder.name)},
          {!has_residual_unet(options), {"widths", "reach", "unet-norm"}, "has no effect without a residual U-Net"},
          {!blends && (!segment || encoder.name != "resunet"),
           {"members"},
           "has no effect unless --segment trains resunet, or with --head blend"},
          {!segment || encoder.name != "resunet", {"cascade"}, "has no effect unless --segment trains resunet"},
          {asks_blend && !blends,
           {"head"},
           "cannot blend with masks, slice labels, or an encoder that is frozen, custom or mixes slices"},
          {!blends, {"ridge-encoder", "test-flip"}, "has no effect without --head blend"},
          {!options.augment.enabled || options.augment.flip != Flip::horizontal,
           {"test-flip"},
           "has no effect without --flip horizontal"},
          {blends, {"patience", "keep"}, "has no effect with --head blend, which keeps each network's last epoch"},
          {options.data.has_masks(), {"dropout", "drop-path"}, "has no effect with masks"},
          {!encoder.has_blocks,
           {"drop-path", "layer-decay"},
           fmt::format("has no effect, since {} has no residual blocks to go by", encoder.name)},
          {!options.data.slice_labels.empty() || (options.sampling.slices && !options.data.has_masks()),
           {"tilt"},
           "mixes slices, so it cannot be used with --slice-labels, or on scattered ones"},
          {!options.data.with_masks, {"mask-classes"}, "has no effect without --with-masks"},
          {!asks_blend && !may_be_ridge,
           {"head"},
           "needs --freeze-encoder, --augment 0, --pooling max, mean, sum or layout, and no slice labels"},
          {may_be_ridge && options.learning.head == Head::ridge, unused_options_of_steps(options),
           "has no effect with --head ridge, which takes no steps"},
          {may_be_ridge && measures_masks(options),
           {"adjacent"},
           "has no effect on decoders, which see neighbouring slices by themselves"},
          {may_be_ridge && measures_masks(options),
           {"rare-classes"},
           "has no effect on decoders, which have a loss of their own"},
          {options.preset != "auto", {"minutes"}, "has no effect without --preset auto"},
          {!has_times(options.data, choices), {"times"}, "has no effect without --survival"},
          {!options.data.has_masks(),
           {"mask-series", "regions", "rare-classes", "min-component", "largest-piece", "mirror", "surface-tolerance"},
           "has no effect without --segment or --with-masks"},
          {!encoder.has_batch_norm,
           {"norm"},
           encoder.name == "custom"    ? "does not reach a custom encoder's layers"
           : encoder.name == "resunet" ? "is for encoders. The residual U-Net has --unet-norm"
                                       : fmt::format("has no effect, since {} has no BatchNorm", encoder.name)},
          {options.model.freeze_encoder,
           {"encoder-lr", "drop-path", "layer-decay"},
           "has no effect with --freeze-encoder"},
          {options.model.freeze_encoder && options.learning.optimizer == Optimizer::muon,
           {"optimizer"},
           "muon is for convolutions, and none learns with --freeze-encoder"},
          {scheduler != Scheduler::plateau && scheduler != Scheduler::step,
           {"gamma", "lr-step"},
           "has no effect unless --lr-scheduler is plateau or step"},
          {!options.augment.enabled,
           {"rotation", "shift", "scale", "move-share", "contrast", "flip", "random-gamma", "bias-field", "noise",
            "blur", "low-resolution", "warp", "tilt"},
           "has no effect with --augment 0"},
          {options.prepare.spacing && (options.prepare.fit == Fit::crop || asks_scale),
           {"fit"},
           "has no effect with --spacing, which always crops or pads",
           false},
          {encoder.mixes_slices && options.sampling.slices && !options.data.has_masks(),
           {"train-slices"},
           fmt::format("shows {} slices as neighbours that are none, and evaluation shows it the true ones",
                       encoder.name),
           false},
      });
  // The configs of earlier runs without masks hold this.
  if (!options.data.has_masks() && options.min_component == 0) options.min_component.reset();
  // A run's config holds a spacing that was chosen for its own size.
  if (const auto& given = options.given; options.prepare.fit == Fit::common && given &&
                                         given->in_file.contains("fit") && !given->as_flags.contains("spacing") &&
                                         given->as_flags.contains("size"))
    options.prepare.spacing.reset();
  exclude(all, options, log);
  keep_rates_in_step(options, log);
}

void drop_ignored(FitOptions& options, const Manifest& data, Log& log) {
  if (options.data.segment) return;
  const bool has_events = std::ranges::any_of(data.outcomes, [](const Outcome& one) { return one.columns.size() > 1; });
  exclude(
      {{data.series.size() == 1, {"drop-series"}, "has no effect with one series"},
       {options.data.with_masks && options.data.mask_series.empty(),
        {"drop-series"},
        "has no effect on series that are channels"},
       {data.labels.empty() && options.data.slice_labels.empty(), {"balance-classes"}, "has no effect without labels"},
       {data.labels.empty() && !has_events, {"positive", "negative"}, "has no effect on numbers", false}},
      options, log);
}

void restrict_to_extensions(FitOptions& options, const Extensions& extensions, Log& log) {
  if (options.data.segment && !extensions.metrics.empty()) throw Error("Custom metrics are for classification only.");
  if (options.learning.head != Head::trained && (extensions.loss || extensions.augmentation)) {
    log.warn("A ridge head cannot follow a loss or an augmentation of your own, so the head is trained in steps.");
    options.learning.head = Head::trained;
  }
  if (extensions.loss && (!options.data.slice_labels.empty() || options.data.with_masks))
    throw Error(
        "A loss of your own sees only the exams' logits, so it cannot learn slice labels or masks beside them.");
}

void override_for_predicting(PredictOptions& options, FitOptions& trained) {
  if (trained.data.segment && !options.thresholds.empty())
    throw Error("--threshold, --sensitivity and --specificity are for labels, and this run gives masks.");
  if (!trained.data.has_masks()) return;
  const auto& [largest_piece, mirror, surface_tolerance] = options.masks;
  if (mirror == true && trained.augment.flip == Flip::none)
    throw Error("--mirror needs a model that was trained with flips, and these weights record none.");
  if (!largest_piece.empty()) trained.masks.largest_piece = largest_piece;
  if (mirror) trained.masks.mirror = mirror;
  if (surface_tolerance) trained.masks.surface_tolerance = surface_tolerance;
  if (options.min_component) trained.min_component = options.min_component;
  if (!options.plan.batch_size) options.plan.batch_size = 1;
}

void warn_of_ignored(PredictOptions options, const FitOptions& trained, const Choices& choices, Log& log) {
  const bool segment = trained.data.segment;
  std::vector<Exclusion> all = of_batching(options.plan, options.given);
  all.push_back({segment, {"positive", "negative"}, "has no effect, since this run gives masks", false});
  all.push_back(
      {!has_times(trained.data, choices), {"times"}, "has no effect, since this run has no --survival", false});
  const bool masks = trained.data.has_masks();
  const std::string no_masks = "has no effect, since this run gives no masks";
  all.push_back(
      {!masks, {"largest-piece", "mirror", "surface-tolerance", "probabilities", "regions"}, no_masks, false});
  // A classifier's config may hold these two.
  all.push_back({!masks && options.min_component > 0, {"min-component"}, no_masks, false});
  all.push_back(
      {!masks && (!options.given || options.given->as_flags.contains("memory")), {"memory"}, no_masks, false});
  all.push_back({trained.prepare.crop_to.empty(), {"crop-to"}, "has no effect, since this run was not centred", false});
  PredictOptions untouched;
  const Options defaults = all_of(describe(untouched));
  apply_exclusions(all, all_of(describe(options)), defaults, defaults, options.given, log);
}

}  // namespace mri
