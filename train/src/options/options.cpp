#include "mri/train/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "batching/internal/augment.h"
#include "batching/internal/plan_options.h"
#include "batching/internal/sampling.h"
#include "mri/base/config.h"
#include "mri/base/error.h"
#include "train/src/options/heads.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Without any `known` words, it takes all.
Option registered_option(const std::string& name, const Option::Words& known, std::string& field,
                         const std::string& help) {
  Option option = choice_option(name, known, {}, [known, &field](size_t index) { field = known[index]; }, help);
  option.get = [&field] { return field; };
  if (known.empty()) option.set = [&field](const Option::Words& words) { field = words.empty() ? "" : words.front(); };
  return option;
}

Option times_option(std::vector<double>& times) {
  const auto get = [&times] {
    Option::Words words;
    for (const double time : times) words.push_back(fmt::to_string(time));
    return words.empty() ? Option::Value() : Option::Value(words);
  };
  const auto set = [&times](const Option::Words& words) {
    times.clear();
    for (const std::string& word : words) {
      const std::optional<double> time = parse_number(word);
      if (!time || *time < 0) throw Error(fmt::format("--times takes numbers of 0 or more, not {}.", shown(word)));
      if (std::ranges::count(times, *time) == 0) times.push_back(*time);
    }
  };
  return {"times", "X,Y", "With --survival: give each exam's chance of lasting to these times", Option::Kind::list,
          get,     set};
}

Option levels_option(const std::string& name, std::vector<int>& values, Range<int> range, const std::string& help) {
  static constexpr size_t most_levels = 8;
  const auto get = [&values] {
    Option::Words words;
    for (const int value : values) words.push_back(std::to_string(value));
    return words.empty() ? Option::Value() : Option::Value(words);
  };
  const auto set = [&values, name, range](const Option::Words& words) {
    if (words.size() > most_levels) throw Error(fmt::format("--{} takes up to {} numbers.", name, most_levels));
    values.clear();
    for (const std::string& word : words) integer_option(name, values.emplace_back(), range, "").set({word});
  };
  return {name, "N,N,...", help, Option::Kind::list, get, set};
}

Option predict_crop_option(std::string& crop_to) {
  Option option = text_option("crop-to", crop_to, "mask|RUN", "For a run that was centred: on what; default: the same");
  option.kind = Option::Kind::path_or_name;
  option.keywords = {"mask"};
  return option;
}

Options describe(ModelOptions& options, const Choices& choices) {
  Option encoder = registered_option(
      "encoder", choices.encoders, options.encoder,
      "The network that sees each slice; auto: as --weights names it, else resnet18, or resunet with masks");
  encoder.get = [&options] { return encoder_of(options); };
  return {
      encoder,
      flag_option("adjacent", options.adjacent, "Give each slice its two neighbours as channels"),
      registered_option("pooling", choices.aggregators, options.pooling, "Over a stack's slices"),
      registered_option("spatial-pooling", {"max", "mean", "layout", "focal"}, options.spatial_pooling,
                        "Within a slice; layout: both, with where features lie and with measures of the greys; focal: "
                        "also at round spots, for --head ridge"),
      levels_option("widths", options.widths, {1, 2048}, "The U-Net's channels at each level; default: by --size"),
      choice_option(
          "unet-norm", options.unet_norm, {"auto", "stack", "batch"},
          "Whose statistics normalise the U-Net; auto: each stack's own, but BatchNorm's with --train-slices"),
      integer_option("members", options.members, {1, 16},
                     "Networks that are averaged: U-Nets, or those of --head blend"),
      integer_option("cascade", options.cascade, {1, 8},
                     "Find the masks on slices shrunk so many times, and segment them in windows at full resolution"),
      levels_option("reach", options.reach, {0, 64},
                    "How many slices off each level's neighbours are, or 0 for none; default: by the spacing"),
  };
}

Options describe_first_weights(FitOptions& options) {
  Option weights = text_option("weights", options.weights, "none|FILE|RUN|HUB_NAME",
                               "The encoder's first weights; auto: pretrained ones where the encoder has any");
  weights.kind = Option::Kind::path_or_name;
  weights.keywords = weights_keywords;
  return {
      weights,
      choice_option("norm", options.norm, {"auto", "live", "frozen"},
                    "BatchNorm's statistics; auto: frozen with weights"),
      flag_option("freeze-encoder", options.model.freeze_encoder,
                  "Train only the head; with --augment 0, on cached features"),
  };
}

Option min_component_option(std::optional<int>& field) {
  return integer_option(
      "min-component", field, {0, 1 << 30},
      "Remove connected components of fewer voxels from predicted masks; default: by held-out predictions");
}

Option preset_option(FitOptions& options) {
  Option option = choice_option(
      "preset", preset_names, {}, [&options](size_t index) { apply_preset(preset_names[index], options); },
      "A set of options, which a config file and flags override; default: auto, unless you give --encoder, --epochs, "
      "--head or --freeze-encoder");
  option.kind = Option::Kind::preset;
  option.get = [] { return Option::Value(); };
  return option;
}

Option ridge_encoder_option(std::string& encoder, Option::Words known) {
  std::erase_if(known, [](const std::string& name) { return is_whole_unet(name) || name == "custom"; });
  if (!known.empty()) known.emplace_back(same_encoder);
  return registered_option(
      "ridge-encoder", known, encoder,
      "With --head blend: the frozen encoder, pretrained; same: the networks' own, as it is with --weights");
}

Options describe(LearningOptions& options, const Choices& choices) {
  return {
      integer_option("epochs", options.epochs, {1, 1'000'000},
                     "Passes over the training exams; for the decoders of a frozen encoder, hundreds of steps"),
      choice_option("head", options.head, {"trained", "ridge", "blend"},
                    "ridge: fit it in one step, on a frozen encoder with --augment 0; blend: weigh such a head and "
                    "trained networks"),
      ridge_encoder_option(options.ridge_encoder, choices.encoders),
      flag_option("test-flip", options.test_flip,
                  "With --head blend: flip, unless the training exams show that sides matter"),
      choice_option("optimizer", options.optimizer, {"auto", "adamw", "muon"},
                    "auto: muon for a residual U-Net, else adamw"),
      real_option("lr", options.lr, {0, 10}, "The highest learning rate; default: by encoder and weights"),
      real_option("encoder-lr", options.encoder_lr, {0, 10}, "The encoder's own rate; default: --lr if that is given"),
      real_option("layer-decay", options.layer_decay, {0, 1},
                  "Each block of the encoder has this share of the next one's rate"),
      choice_option("lr-scheduler", options.scheduler, {"cosine", "plateau", "step", "constant"}, "How the rate falls"),
      real_option("gamma", options.gamma, {0, 1}, "The factor of plateau and step"),
      integer_option("lr-step", options.lr_step, {1, 1'000'000}, "Epochs between steps, or the length of a plateau"),
      real_option("warmup", options.warmup, {0, 1e6}, "Epochs over which the rate rises from 0"),
      real_option("weight-decay", options.weight_decay, {0, 100}, "The decoupled decay of the weights"),
      real_option("clip-norm", options.clip_norm, {0, 1e9}, "Shorten longer gradients to this length; 0: never"),
      real_option("ema", options.ema, {0, 0.99999},
                  "Validate and save a moving average of the weights, with this decay; 0: none"),
      integer_option("patience", options.patience, {0, 1'000'000},
                     "Stop after this many epochs without a better one; 0: never"),
      choice_option("keep", options.keep, {"best", "last", "auto"},
                    "The epoch to predict with; auto: the last, which is fair, or with --patience the best"),
      flag_option("balance-classes", options.balance_classes, "Weigh each label's classes equally in the loss"),
      integer_option("accumulate", options.accumulate, {1, 65536},
                     "Steps whose gradients one update sums; default: one for each process"),
      integer_option("seed", options.seed, {0, std::numeric_limits<int>::max()},
                     "Fixes weights, order and augmentation"),
  };
}

Options describe(RuntimeOptions& options) {
  return {
      text_option("device", options.device, "auto|cpu|cuda[:N]", "Where to compute"),
      choice_option("precision", options.precision, {"auto", "fp32", "bf16", "fp16", "tf32"},
                    "Of the encoder; tf32: fp32 with a GPU's faster, rounded products"),
      integer_option("threads", options.threads, {1, 1024},
                     "Threads that compute and fill the cache; default: all cores that other programs leave free"),
      integer_option("workers", options.workers, {0, 256}, "Threads that read ahead; never changes a result"),
      choice_option("storage", options.storage, {"auto", "resident", "streamed"},
                    "Keep all stacks on the device, or not"),
      path_option("cache", options.cache, "DIR", "Where prepared stacks are kept; default: ~/.cache/mri-train"),
      flag_option("fuse-layers", options.fuse_layers, "Apply a convolution's bias, shortcut and ReLU in one pass"),
      flag_option("fuse-pooling", options.fuse_pooling, "Apply a convolution's bias, max pool and ReLU in one pass"),
      flag_option("round-packs", options.round_packs,
                  "On a GPU, fill odd packs up to a few sizes, unless BatchNorm is live"),
  };
}

Options describe_fit_plan(FitOptions& options) {
  Options plan = describe(options.plan);
  Option& budget = *std::ranges::find(plan, "slice-budget", &Option::name);
  budget.placeholder = "N|auto";
  budget.help += ". auto: lower it until a step fits in memory, and accumulate";
  budget.set = [set = budget.set, &options](const Option::Words& words) {
    set(words);
    options.shrink_to_fit = !options.plan.slice_budget;
  };
  return plan;
}

}  // namespace

Options describe_outcomes(DataOptions& options, const Choices& choices) {
  Options all;
  for (const auto& [name, placeholder, help, is_timed] : choices.targets) {
    const auto get = [&options, kind = name] {
      return options.outcomes.contains(kind) ? Option::Value(options.outcomes.at(kind)) : Option::Value();
    };
    const auto set = [&options, kind = name](const Option::Words& words) {
      options.outcomes.erase(kind);
      if (!words.empty()) options.outcomes[kind] = words;
    };
    all.push_back({name, placeholder, help, Option::Kind::list, get, set});
  }
  all.push_back(times_option(options.times));
  return all;
}

Options describe(ThresholdOptions& options) {
  return {
      list_option("threshold", options.threshold, "[LABEL:]X,...", "Call an exam positive from this probability up"),
      list_option("sensitivity", options.sensitivity, "[LABEL:]X,...",
                  "Take the threshold that reaches this sensitivity on validation exams"),
      list_option("specificity", options.specificity, "[LABEL:]X,...", "Likewise, for this specificity"),
  };
}

Options describe(MaskOptions& options) {
  const auto set_mirror = [&options](const Option::Words& words) {
    bool mirror = false;
    flag_option("mirror", mirror, "").set(words);
    options.mirror = mirror;
  };
  return {
      list_option("largest-piece", options.largest_piece, "A,B|none",
                  "The classes of which only the largest piece is kept; default: none"),
      {"mirror", "0|1", "Train with flips, and average masks with a flipped pass", Option::Kind::flag,
       [&options] { return Option::Value(options.mirror.value_or(false)); }, set_mirror},
      real_option("surface-tolerance", options.surface_tolerance, {0, 1000}, "Of surface Dice, in mm; default: 1"),
  };
}

std::vector<OptionGroup> describe(FitOptions& options, const Choices& choices) {
  return {
      {"Run",
       {preset_option(options),
        real_option("minutes", options.minutes, {0.01, 1e6},
                    "With --preset auto: how long the whole run should take; default: 30"),
        real_option("checkpoint-minutes", options.checkpoint_minutes, {0, 1e6},
                    "The longest time between checkpoints within an epoch"),
        flag_option("report", options.report, "Write report.html at the end")}},
      {"Data", describe_targets(options.data) + describe_outcomes(options.data, choices) +
                   Options{path_option("slice-labels", options.data.slice_labels, "FILE",
                                       "A table with id, slice, optionally series, and labels to learn for each slice"),
                           describe_folds(options.data)} +
                   describe_layout(options.data)},
      {"Preparation", describe(options.prepare)},
      {"Model", describe(options.model, choices) + describe_first_weights(options)},
      {"Masks", Options{min_component_option(options.min_component),
                        flag_option("rare-classes", options.rare_classes,
                                    "Weigh the loss so that small and rare classes are learned")} +
                    describe(options.masks)},
      {"Batching", describe_fit_plan(options)},
      {"Learning",
       describe(options.learning, choices) +
           Options{real_option("dropout", options.model.dropout, {0, 0.95},
                               "The chance that training hides a feature of a stack from the head"),
                   real_option(
                       "drop-path", options.model.drop_path, {0, 0.95},
                       "Stochastic depth: the chance that a stack skips the encoder's last block; 0 at the first")}},
      {"Thresholds", describe(options.thresholds)},
      {"Augmentation", describe(options.augment) + describe(options.sampling)},
      {"Hardware", describe(options.runtime) +
                       Options{real_option("memory", options.memory_gb, {0.001, 1e6},
                                           "GB of the device's memory to use; default: what is free"),
                               flag_option("cuda-graph", options.cuda_graph, "Replay full packs as a CUDA graph")}},
  };
}

std::vector<OptionGroup> describe(PredictOptions& options) {
  // Split::unassigned, the first enumerator, stands for "all" here.
  Option split = choice_option(
      "split", {"all", "train", "valid", "test"},
      [&options] { return static_cast<size_t>(options.split.value_or(Split::unassigned)); },
      [&options](size_t index) {
        options.split = index == 0 ? std::nullopt : std::optional(static_cast<Split>(index));
      },
      "Which exams");
  return {
      {"Data",
       Options{split, times_option(options.data.times), predict_crop_option(options.crop_to),
               list_option("covariate-values", options.data.covariate_values, "NAME=VALUE,...",
                           "For scans without a table; default: age, sex, site, scanner and field from DICOM")} +
           describe_layout(options.data)},
      {"Thresholds", describe(options.thresholds)},
      {"Masks",
       Options{min_component_option(options.min_component), describe_regions(options.data.regions)} +
           describe(options.masks) +
           Options{flag_option("probabilities", options.probabilities, "Also write a map of each class's probability"),
                   real_option("memory", options.memory_gb, {0.001, 1e6},
                               "GB of the device's memory to use; default: what is free")}},
      {"Batching", describe(options.plan)},
      {"Hardware", describe(options.runtime)},
  };
}

Options describe_model_file(FitOptions& options, const Choices& choices) {
  // These say what a label and a series mean, whichever table they come from.
  Options meaning = describe_layout(options.data);
  std::erase_if(meaning, [](const Option& option) {
    return option.name != "select" && option.name != "positive" && option.name != "negative" &&
           option.name != "unknown";
  });
  return describe_targets(options.data) + describe_outcomes(options.data, choices) + meaning +
         describe(options.prepare) + describe(options.model, choices) +
         Options{min_component_option(options.min_component), option_named(describe(options.augment), "flip")} +
         describe(options.masks);
}

std::string format_options(FitOptions options, const Choices& choices) {
  std::string text = fmt::format("format-version = {}\n", config_version);
  for (OptionGroup& group : describe(options, choices)) {
    std::erase_if(group.options, [&](const Option& option) {
      return std::ranges::count(unused_options_of_steps(options), option.name) > 0;
    });
    if (const std::string lines = format_config(group.options); !lines.empty())
      text += fmt::format("\n# {}\n{}", group.title, lines);
  }
  return text;
}

}  // namespace mri
