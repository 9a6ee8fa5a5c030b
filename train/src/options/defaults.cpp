#include "train/src/options/defaults.h"

#include <fmt/format.h>

#include "base/internal/config.h"
#include "batching/internal/plan_options.h"
#include "models/internal/hub/hub.h"
#include "models/internal/networks/names.h"
#include "train/internal/options/options.h"

namespace mri {
namespace {

void resolve_encoder(FitOptions& options) {
  ModelOptions& model = options.model;
  std::string name = encoder_of(model);
  const bool from_scratch = options.weights == "auto" || options.weights == "none";
  if (name == "auto" && options.data.has_masks() && from_scratch) name = "resunet";
  if (name == "auto" && options.preset == "strong" && (from_scratch || options.weights == "pretrained"))
    name = "convnext_tiny";
  if (name != "custom" && is_hub_name(options.weights) && !names_a_file(options.weights))
    check_hub_name(options.weights, name);
  if (name == "auto") {
    name = default_encoder;
    const std::string file = std::filesystem::path(options.weights).filename();
    for (const EncoderSpec& known : encoders().all()) {
      if (known.pretrained_rate && file.find(known.name) != std::string::npos) name = known.name;
    }
  }
  if (is_whole_unet(name) && !from_scratch)
    throw Error(
        fmt::format("--encoder {} starts from random weights. Name another encoder for those of --weights.", name));
  if (name == "unet" && !options.data.segment) throw Error("--encoder unet needs --segment.");
  if (name == "resunet" && !options.data.has_masks()) throw Error("--encoder resunet needs --segment or --with-masks.");
  if (options.data.has_masks() && model.freeze_encoder) throw Error("--freeze-encoder cannot be used with masks.");
  set_encoder(model, name);
  if (encoder_spec(model).mixes_slices && model.adjacent)
    throw Error(fmt::format("--encoder {} sees neighbouring slices by itself. Pass --adjacent=0.", name));
  // Its layers would need casts of their own.
  if (model.custom_encoder && options.runtime.precision == Precision::automatic)
    options.runtime.precision = Precision::fp32;
}

void resolve_weights(FitOptions& options, Log& log) {
  std::string& weights = options.weights;
  if (weights == "none") return;
  if (weights != "auto" && weights != "pretrained") {
    if (names_a_file(weights) || !is_hub_name(weights)) weights = std::filesystem::absolute(weights).lexically_normal();
    return;
  }
  const EncoderSpec encoder = encoder_spec(options.model);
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
  const EncoderSpec encoder = encoder_spec(options.model);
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
  if (!encoder_spec(options.model).has_batch_norm) return;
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

}  // namespace

EncoderSpec encoder_spec(const ModelOptions& options) {
  const std::string name = encoder_of(options);
  if (is_whole_unet(name) || name == "custom") return {.name = name, .has_batch_norm = name == "unet"};
  return encoders().at(name);
}

bool has_residual_unet(const FitOptions& options) {
  return options.data.has_masks() && encoder_of(options.model) != "unet";
}

bool may_blend(const FitOptions& options) {
  return !options.data.has_masks() && options.data.slice_labels.empty() && !options.model.freeze_encoder &&
         !options.model.custom_encoder && !encoder_spec(options.model).mixes_slices;
}

FitOptions with_ridge_head_alone(FitOptions options, int processes) {
  const LearningOptions blend = std::exchange(options.learning, {.head = Head::ridge});
  options.learning.balance_classes = blend.balance_classes;
  options.learning.seed = blend.seed;
  const std::string encoder = encoder_of(options.model);
  options.model = {.pooling = Pooling::layout,
                   .spatial_pooling = Pooling::layout,
                   .adjacent = options.model.adjacent,
                   .freeze_encoder = true};
  set_encoder(options.model, blend.ridge_encoder == same_encoder ? encoder : blend.ridge_encoder);
  if (blend.ridge_encoder != same_encoder) options.weights = "auto";
  options.norm = NormMode::automatic;
  options.augment = {.enabled = false};
  options.sampling = {};
  options.preset.clear();
  Log quiet;
  return with_defaults(std::move(options), quiet, processes);
}

FitOptions with_encoder(FitOptions options) {
  resolve_encoder(options);
  return options;
}

FitOptions with_implied(FitOptions options, Log& log) {
  const auto is_named = [&](const char* name) { return options.given && options.given->names(name); };
  Flip& flip = options.augment.flip;
  LearningOptions& learning = options.learning;
  const bool blends = learning.head == Head::blend && may_blend(with_encoder(options));
  const bool asks_for_flips =
      (options.masks.mirror == true && options.data.has_masks()) || (learning.test_flip && blends);
  if (asks_for_flips && flip == Flip::none && options.augment.enabled && !is_named("flip")) flip = Flip::horizontal;
  if (options.prepare.mirror_left && options.preset == "mrnet" && flip == Flip::horizontal && !is_named("flip"))
    flip = Flip::none;
  if (options.prepare.mirror_left && options.augment.enabled && (flip == Flip::horizontal || flip == Flip::left_right))
    log.warn("--flip mirrors half of the axial and coronal stacks again, which undoes --mirror-left.");

  const bool leaves_ridge = learning.ridge_encoder == "auto" ||
                            (learning.ridge_encoder == LearningOptions().ridge_encoder && !is_named("ridge-encoder"));
  if (blends && leaves_ridge && options.weights != "auto" && options.weights != "pretrained")
    learning.ridge_encoder = same_encoder;
  return options;
}

FitOptions with_defaults_for_amounts(FitOptions options, Log& log) {
  const DataOptions& data = options.data;
  if ((data.outcomes.empty() && data.ordinal.empty()) || data.has_masks()) return options;
  // A maximum says whether something is there, and not how much. Zooming changes how much. A model that has seen only
  // resampled slices is biased on sharp ones.
  std::map<std::string, std::string> values;
  const bool names_no_model = options.preset.empty() || options.preset == "auto";
  if (names_no_model) values["pooling"] = "mean-max";
  if (names_no_model && data.labels.empty() && data.slice_labels.empty()) values["spatial-pooling"] = "mean";
  if (options.augment.enabled) values.insert({{"scale", "0"}, {"move-share", "0.5"}});
  FitOptions untouched;
  const Options own = all_of(describe(options)), defaults = all_of(describe(untouched));
  std::string told;
  for (const auto& [name, value] : values) {
    const Option& option = option_named(own, name);
    if (option.get() != option_named(defaults, name).get() || (options.given && options.given->names(name))) continue;
    option.set({value});
    told += fmt::format(" --{} {}", name, value);
  }
  if (!told.empty()) log.note("Defaults for outcomes and grades:" + told);
  return options;
}

FitOptions with_defaults(FitOptions options, Log& log, int processes) {
  resolve_encoder(options);
  resolve_weights(options, log);
  // Its one epoch only scores the head.
  if (options.learning.head == Head::ridge) {
    options.learning.epochs = 1;
    options.learning.lr = 0;
    options.learning.keep = Keep::last;
  }
  if (options.learning.head == Head::blend) options.learning.keep = Keep::last;
  resolve_rates(options);
  resolve_norm(options, log);
  // Exams that choose the epoch give no fair figure.
  if (options.learning.keep == Keep::automatic)
    options.learning.keep = options.learning.patience > 0 ? Keep::best : Keep::last;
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
  if (options.data.with_masks && options.model.spatial_pooling == Pooling::layout)
    throw Error("--with-masks cannot take --spatial-pooling layout. Use max or mean.");
  if (options.prepare.mirror_left && options.data.has_masks()) throw Error("--mirror-left cannot be used with masks.");
  if (options.model.widths.size() == 1) throw Error("--widths needs two levels or more.");
  if (options.learning.optimizer == Optimizer::automatic)
    options.learning.optimizer = has_residual_unet(options) ? Optimizer::muon : Optimizer::adamw;
  // A mask holds a label for every pixel, so one exam is a large batch already.
  if (!options.plan.batch_size) options.plan.batch_size = options.data.has_masks() ? 1 : default_batch_size;
  if (!options.learning.accumulate) options.learning.accumulate = processes;
  if (*options.learning.accumulate % processes != 0) {
    log.warn(
        fmt::format("An update sums {} packs, so some of the {} processes wait in each. --accumulate should be a "
                    "multiple of their number.",
                    *options.learning.accumulate, processes));
  }
  return options;
}

}  // namespace mri
