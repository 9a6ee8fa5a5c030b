#include "train/src/options/defaults.h"

#include <fmt/format.h>

#include "batching/internal/plan_options.h"
#include "mri/models/pretrained.h"
#include "mri/train/config.h"
#include "train/src/options/heads.h"

namespace mri {
namespace {

void resolve_weights(FitOptions& options, Log& log) {
  std::string& weights = options.weights;
  if (weights != "auto" && weights != "pretrained") return;
  const EncoderSpec encoder = encoder_spec(options);
  if (!encoder.hub_name.empty()) {
    weights = encoder.hub_name;
    return;
  }
  const std::string remedy =
      encoder.pretrained_rate
          ? "Save torchvision's as the manual's page on models shows, and pass that file as --weights"
          : "Pass a safetensors file as --weights";
  if (weights == "pretrained")
    throw Error(
        fmt::format("No pretrained weights can be downloaded for this encoder. {}, or pass --weights none.", remedy));
  if (encoder.pretrained_rate)
    log.warn(fmt::format("--encoder {} starts from random weights, since none can be downloaded. {}.", encoder.name,
                         remedy));
  weights = "none";
}

void resolve_rates(FitOptions& options) {
  LearningOptions& learning = options.learning;
  if (learning.lr) return;
  const EncoderSpec encoder = encoder_spec(options);
  learning.lr = options.weights == "none" ? encoder.rate : 1e-3;
  if (has_residual_unet(options)) {
    learning.lr = 6e-3;
    if (!is_whole_unet(encoder.name) && !learning.encoder_lr)
      learning.encoder_lr = options.weights == "none" ? encoder.rate : encoder.pretrained_rate.value_or(encoder.rate);
  }
  if (options.weights != "none" && !learning.encoder_lr && !options.model.freeze_encoder)
    learning.encoder_lr = encoder.pretrained_rate;
}

void resolve_norm(FitOptions& options, Log& log) {
  if (!encoder_spec(options).has_batch_norm) return;
  if (options.model.freeze_encoder && options.norm == NormMode::live)
    throw Error("--freeze-encoder freezes BatchNorm too. Leave out --norm live.");
  if (options.norm == NormMode::automatic)
    options.norm = options.weights == "none" && !options.model.freeze_encoder ? NormMode::live : NormMode::frozen;
  options.model.freeze_norm = options.norm == NormMode::frozen;
  // As when --weights none is added to a pretrained run's config.
  if (options.model.freeze_norm && options.weights == "none" && !options.model.freeze_encoder)
    log.warn(
        "BatchNorm is frozen on random weights, so it normalises nothing. To train from scratch, pass --norm live.");
}

void resolve_steps(FitOptions& options, Log& log, int processes) {
  LearningOptions& learning = options.learning;
  resolve_rates(options);
  // Exams that choose the epoch give no fair figure.
  if (learning.keep == Keep::automatic && is_lone_network(learning))
    learning.keep = learning.patience > 0 ? Keep::best : Keep::last;
  if (learning.optimizer == Optimizer::automatic)
    learning.optimizer = has_residual_unet(options) ? Optimizer::muon : Optimizer::adamw;
  if (!learning.accumulate) learning.accumulate = processes;
  if (*learning.accumulate % processes != 0) {
    log.warn(
        fmt::format("An update sums {} packs, so some of the {} processes wait in each. --accumulate should be a "
                    "multiple of their number.",
                    *learning.accumulate, processes));
  }
}

void check_combination(const FitOptions& options, const EncoderSpec& encoder) {
  const ModelOptions& model = options.model;
  if (options.data.segment && model.freeze_encoder) throw Error("--freeze-encoder cannot be used with --segment.");
  const bool may_measure = measures_masks(options) && model.pooling == "layout" && model.spatial_pooling == "layout" &&
                           !options.augment.enabled && !encoder.mixes_slices;
  if (options.data.has_masks() && model.freeze_encoder && !may_measure) {
    throw Error(
        "With masks, --freeze-encoder needs --with-masks, an --encoder of single slices, and the options of --preset "
        "quick: "
        "--head ridge --augment 0 --pooling layout --spatial-pooling layout.");
  }
  if (encoder.mixes_slices && options.model.adjacent)
    throw Error(fmt::format("--encoder {} sees neighbouring slices by itself. Pass --adjacent=0.", encoder.name));
  if (options.data.segment && !options.thresholds.empty())
    throw Error("--threshold, --sensitivity and --specificity are for labels, and not for --segment.");
  if (options.data.segment && !options.data.outcomes.empty())
    throw Error(fmt::format("--{} cannot be learned beside --segment.", options.data.outcomes.begin()->first));
  if (options.data.segment &&
      !(options.data.ordinal.empty() && options.data.covariates.empty() && options.data.slice_labels.empty()))
    throw Error("--ordinal, --covariates and --slice-labels cannot be used beside --segment.");
  if (options.data.with_masks && (options.data.segment || !options.data.slice_labels.empty()))
    throw Error("--with-masks cannot be used beside --segment or --slice-labels.");
  if (options.data.with_masks && options.sampling.slices)
    throw Error("--with-masks measures whole scans, so it cannot take --train-slices. Lower --size instead.");
  if (options.data.with_masks && model.spatial_pooling == "layout" && !may_measure)
    throw Error("--with-masks cannot take --spatial-pooling layout. Use max or mean.");
  if (model.spatial_pooling == "focal" && (takes_steps(options.learning) || options.data.has_masks()))
    throw Error("--spatial-pooling focal needs --head ridge, as --preset quick has it, and no masks.");
  if (options.prepare.mirror_left && options.data.has_masks()) throw Error("--mirror-left cannot be used with masks.");
  if (options.model.widths.size() == 1) throw Error("--widths needs two levels or more.");
}

}  // namespace

std::string resolved_encoder(const FitOptions& options) {
  std::string name = encoder_of(options.model);
  const bool from_scratch = options.weights == "auto" || options.weights == "none";
  if (name == "auto" && options.data.has_masks() && from_scratch && !options.model.freeze_encoder) name = "resunet";
  if (name == "auto" && options.preset == "strong" && (from_scratch || options.weights == "pretrained"))
    name = "convnext_tiny";
  if (name != "custom" && is_hub_name(options.weights)) check_hub_name(options.weights, name);
  if (name == "auto") {
    name = default_encoder;
    const std::string file = std::filesystem::path(options.weights).filename();
    for (const EncoderSpec& known : encoders().all()) {
      if (known.pretrained_rate && file.find(known.name) != std::string::npos) name = known.name;
    }
  }
  const bool may_be_earlier_unet =
      name == "resunet" && options.weights != "pretrained" && !is_hub_name(options.weights);
  if (is_whole_unet(name) && !from_scratch && !may_be_earlier_unet)
    throw Error(
        fmt::format("--encoder {} starts from random weights. Name another encoder for those of --weights.", name));
  if (is_whole_unet(name) && options.model.freeze_encoder)
    throw Error(fmt::format("--freeze-encoder cannot be used with --encoder {}.", name));
  if (name == "unet" && !options.data.segment) throw Error("--encoder unet needs --segment.");
  if (name == "resunet" && !options.data.has_masks()) throw Error("--encoder resunet needs --segment or --with-masks.");
  return name;
}

EncoderSpec encoder_spec(const FitOptions& options) {
  const std::string name = resolved_encoder(options);
  if (is_whole_unet(name) || name == "custom") return {.name = name, .has_batch_norm = name == "unet"};
  return encoders().at(name);
}

int size_for(const EncoderSpec& encoder, int size) {
  return (std::max(size, encoder.least_size) + encoder.size_step - 1) / encoder.size_step * encoder.size_step;
}

bool has_residual_unet(const FitOptions& options) {
  return options.data.has_masks() && encoder_of(options.model) != "unet" && !options.model.freeze_encoder;
}

bool may_blend(const FitOptions& options) {
  return !options.data.has_masks() && options.data.slice_labels.empty() && !options.model.freeze_encoder &&
         !options.model.custom_encoder && !encoder_spec(options).mixes_slices;
}

bool is_automatic(const FitOptions& options) {
  const Draft draft(options);
  const auto is_open = [&](const char* name) { return draft.is_open(name); };
  return options.preset == "auto" ||
         (options.preset.empty() && !options.model.custom_encoder &&
          std::ranges::all_of(std::array{"encoder", "epochs", "head", "freeze-encoder"}, is_open));
}

void add_implied_options(Draft& draft) {
  FitOptions& options = draft.options;
  const auto is_named = [&](const char* name) { return options.given && options.given->names(name); };
  Flip& flip = options.augment.flip;
  LearningOptions& learning = options.learning;
  const bool blends = learning.head == Head::blend && may_blend(options);
  const bool asks_for_flips =
      (options.masks.mirror == true && options.data.has_masks()) || (learning.test_flip && blends);
  if (asks_for_flips && flip == Flip::none && options.augment.enabled && !is_named("flip")) flip = Flip::horizontal;
  if (options.prepare.mirror_left && options.preset == "mrnet" && flip == Flip::horizontal && !is_named("flip"))
    flip = Flip::none;
  if (options.prepare.mirror_left && options.augment.enabled && (flip == Flip::horizontal || flip == Flip::left_right))
    draft.warn("--flip mirrors half of the axial and coronal stacks again, which undoes --mirror-left.");

  const bool leaves_ridge = learning.ridge_encoder == "auto" ||
                            (learning.ridge_encoder == LearningOptions().ridge_encoder && !is_named("ridge-encoder"));
  if (blends && leaves_ridge && options.weights != "auto" && options.weights != "pretrained")
    learning.ridge_encoder = same_encoder;
}

void choose_for_amounts(Draft& draft) {
  const DataOptions& data = draft.options.data;
  if ((data.outcomes.empty() && data.ordinal.empty()) || data.has_masks()) return;
  // A maximum says whether something is there, and not how much. Zooming changes how much. A model that has seen only
  // resampled slices is biased on sharp ones.
  draft.choose("outcomes and grades are amounts", [&](FitOptions& options) {
    ModelOptions& model = options.model;
    const bool names_no_model = options.preset.empty() || options.preset == "auto";
    if (names_no_model && model.pooling == "max") model.pooling = "mean-max";
    if (names_no_model && model.spatial_pooling == "max" && data.labels.empty() && data.slice_labels.empty())
      model.spatial_pooling = "mean";
    if (!options.augment.enabled) return;
    options.augment.scale = 0;
    options.augment.move_share = 0.5;
  });
}

void resolve_defaults(FitOptions& options, Log& log, int processes) {
  const EncoderSpec encoder = encoder_spec(options);
  options.model.encoder = encoder.name;
  check_combination(options, encoder);
  resolve_weights(options, log);
  resolve_norm(options, log);
  // A mask holds a label for every pixel, so one exam is a large batch already.
  if (!options.plan.batch_size) options.plan.batch_size = options.data.has_masks() ? 1 : default_batch_size;
  if (takes_steps(options.learning)) resolve_steps(options, log, processes);
}

}  // namespace mri
