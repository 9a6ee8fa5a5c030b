#include "train/src/loop/defaults.h"

#include <fmt/format.h>

#include <algorithm>

#include "batching/internal/plan_options.h"
#include "models/internal/hub/hub.h"
#include "mri/base/error.h"
#include "train/internal/options/options.h"
#include "base/internal/config.h"

namespace mri {
namespace {

constexpr std::array<const char*, 3> presets = {
    R"(encoder = "alexnet"
       weights = "pretrained"
       size = 224
       fit = "crop"
       spatial-pooling = "mean"
       pooling = "max"
       balance-classes = true
       epochs = 50
       lr = 1e-5
       lr-scheduler = "plateau"
       gamma = 0.3
       lr-step = 5
       rotation = 25
       shift = 0.11
       scale = 0
       contrast = 0)",
    R"(adjacent = true
       pooling = "attention"
       ema = 0.99
       warmup = 1
       clip-norm = 1
       drop-series = 0.1)",
    R"(freeze-encoder = true
       augment = false
       size = 112
       spatial-pooling = "mean"
       pooling = "attention")",
};

struct Pretrained {
  EncoderKind kind;
  std::string_view mark;  // in the names of its weights
  std::string_view hub_name;
  double rate;
};

constexpr std::array<Pretrained, 5> pretrained = {{
    {EncoderKind::alexnet, "alexnet", "", 2e-5},
    {EncoderKind::resnet18, "resnet18", "timm/resnet18.a1_in1k", 1e-4},
    {EncoderKind::resnet34, "resnet34", "timm/resnet34.a1_in1k", 1e-4},
    {EncoderKind::resnet50, "resnet50", "timm/resnet50.a1_in1k", 1e-4},
    {EncoderKind::dinov2, "dinov2", "facebook/dinov2-small", 1e-5},
}};

const Pretrained* find_pretrained(EncoderKind kind) {
  const auto* found = std::ranges::find(pretrained, kind, &Pretrained::kind);
  return found == pretrained.end() ? nullptr : found;
}

void resolve_encoder(FitOptions& options) {
  ModelOptions& model = options.model;
  if (model.custom_encoder) model.encoder = EncoderKind::custom;
  if (options.data.segment) {
    if (model.encoder == EncoderKind::automatic) model.encoder = EncoderKind::unet;
    if (model.encoder != EncoderKind::unet || model.freeze_encoder ||
        (options.weights != "auto" && options.weights != "none"))
      throw Error("--segment trains a U-Net from random weights. Leave out --encoder, --weights and --freeze-encoder.");
  } else if (model.encoder == EncoderKind::automatic) {
    model.encoder = EncoderKind::resnet18;
    const std::string name = std::filesystem::path(options.weights).filename();
    for (const Pretrained& known : pretrained) {
      if (name.find(known.mark) != std::string::npos) model.encoder = known.kind;
    }
  }
  if (model.encoder == EncoderKind::resnet3d && model.adjacent)
    throw Error("--encoder resnet3d sees neighbouring slices by itself. Pass --adjacent=0.");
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
  const Pretrained* known = find_pretrained(options.model.encoder);
  if (known != nullptr && !known->hub_name.empty()) {
    weights = known->hub_name;
    return;
  }
  const std::string remedy =
      known == nullptr ? "Pass a safetensors file as --weights"
                       : "Save torchvision's as the manual's page on models shows, and pass that file as --weights";
  if (weights == "pretrained")
    throw Error(
        fmt::format("No pretrained weights can be downloaded for this encoder. {}, or pass --weights none.", remedy));
  if (known != nullptr)
    log.warn(fmt::format("AlexNet starts from random weights, since none can be downloaded. {}.", remedy));
  weights = "none";
}

void resolve_rates(FitOptions& options) {
  LearningOptions& learning = options.learning;
  const EncoderKind kind = options.model.encoder;
  const Pretrained* known = find_pretrained(kind);
  if (!learning.lr && options.weights != "none") {
    learning.lr = 1e-3;
    if (known != nullptr && !learning.encoder_lr) learning.encoder_lr = known->rate;
  } else if (!learning.lr) {
    learning.lr = known == nullptr ? 3e-3 : 3e-4;
    // Neither has BatchNorm to steady it.
    if (kind == EncoderKind::alexnet || kind == EncoderKind::dinov2) learning.lr = 1e-4;
    if (kind == EncoderKind::resnet3d) learning.lr = 1e-3;
  }
}

}  // namespace

void apply_preset(const std::string& name, FitOptions& options) {
  const size_t index = std::ranges::find(preset_names, name) - preset_names.begin();
  if (index == presets.size()) throw Error(fmt::format("There is no preset \"{}\". Use mrnet, strong or quick.", name));
  apply_config(presets.at(index), {}, all_of(describe(options)));
}

void resolve_defaults(FitOptions& options, Log& log, int processes) {
  resolve_encoder(options);
  resolve_weights(options, log);
  resolve_rates(options);
  // Elsewhere it stays automatic, so that the run's config does not ask for the best epoch once --folds is added.
  if (options.learning.keep == Keep::automatic && options.data.folds > 0 && options.learning.patience == 0)
    options.learning.keep = Keep::last;
  if (options.data.segment && !options.thresholds.empty())
    throw Error("--threshold, --sensitivity and --specificity are for labels, and not for --segment.");
  if (options.model.freeze_encoder && options.norm == NormMode::live)
    throw Error("--freeze-encoder freezes BatchNorm too. Leave out --norm live.");
  if (options.norm == NormMode::automatic)
    options.norm = options.weights == "none" && !options.model.freeze_encoder ? NormMode::live : NormMode::frozen;
  options.model.freeze_norm = options.norm == NormMode::frozen;
  // As when --weights none is added to a pretrained run's config.
  if (options.model.freeze_norm && options.weights == "none" && !options.model.freeze_encoder)
    log.warn(
        "BatchNorm is frozen on random weights, so it normalises nothing. To train from scratch, pass --norm live.");
  // A mask holds a label for every pixel, so one exam is a large batch already.
  if (!options.plan.batch_size) options.plan.batch_size = options.data.segment ? 1 : default_batch_size;
  if (!options.learning.accumulate) options.learning.accumulate = processes;
  if (*options.learning.accumulate % processes != 0) {
    log.warn(
        fmt::format("An update sums {} packs, so some of the {} processes wait in each. --accumulate should be a "
                    "multiple of their number.",
                    *options.learning.accumulate, processes));
  }
}

std::filesystem::path first_weights(const FitOptions& options, Log& log) {
  if (options.weights == "none") return {};
  if (is_hub_name(options.weights)) return fetch_from_hub(options.weights, log);
  if (!std::filesystem::is_regular_file(options.weights)) {
    throw Error(
        fmt::format("--weights {} is not a file. Give a safetensors file, a Hugging Face name such as "
                    "timm/resnet18.a1_in1k, or none.",
                    options.weights));
  }
  return options.weights;
}

}  // namespace mri
