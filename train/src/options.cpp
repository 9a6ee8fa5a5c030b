#include "train/src/options.h"

#include <algorithm>
#include <limits>

#include "batching/src/augment.h"
#include "batching/src/plan_options.h"
#include "volumes/src/data_options.h"
#include "volumes/src/support/config.h"

namespace mri {
namespace {

Options describe(ModelOptions& options) {
  return {
      choice_option("encoder", options.encoder, {"small", "alexnet", "resnet18"}, "The network that sees each slice"),
      choice_option("pooling", options.pooling, {"max", "mean"}, "Over a stack's slices"),
      choice_option("spatial-pooling", options.spatial_pooling, {"max", "mean"}, "Within a slice"),
  };
}

Option weights_option(std::filesystem::path& weights) {
  Option option = path_option("weights", weights, "none|FILE", "The encoder's first weights, as safetensors");
  option.get = [get = option.get, &weights] { return weights.empty() ? Option::Value("none") : get(); };
  // A config file's folder has been put in front of the word by now.
  option.set = [set = option.set, &weights](const Option::Words& words) {
    set(words);
    if (weights.filename() == "none") weights.clear();
  };
  return option;
}

Options describe(LearningOptions& options) {
  return {
      integer_option("epochs", options.epochs, {1, 1'000'000}, "Passes over the training exams"),
      real_option("lr", options.lr, {0, 10}, "The first learning rate; default: by encoder and weights"),
      choice_option("lr-scheduler", options.scheduler, {"cosine", "plateau", "step", "constant"}, "How the rate falls"),
      real_option("gamma", options.gamma, {0, 1}, "The factor of plateau and step"),
      integer_option("lr-step", options.lr_step, {1, 1'000'000}, "Epochs between steps, or the length of a plateau"),
      real_option("weight-decay", options.weight_decay, {0, 100}, "AdamW's decoupled decay"),
      integer_option("patience", options.patience, {0, 1'000'000},
                     "Stop after this many epochs without a better one; 0: never"),
      flag_option("balance-classes", options.balance_classes, "Weigh each label's two classes equally in the loss"),
      integer_option("accumulate", options.accumulate, {1, 65536}, "Steps whose gradients one update sums"),
      integer_option("seed", options.seed, {0, std::numeric_limits<int>::max()},
                     "Fixes weights, order and augmentation"),
  };
}

Options describe(RuntimeOptions& options) {
  return {
      text_option("device", options.device, "auto|cpu|cuda[:N]", "Where to compute"),
      choice_option("precision", options.precision, {"auto", "fp32", "bf16", "fp16"}, "Of the encoder"),
      integer_option("threads", options.threads, {1, 1024},
                     "Threads that compute and fill the cache; default: all cores"),
      integer_option("workers", options.workers, {0, 256}, "Threads that read ahead; never changes a result"),
      choice_option("storage", options.storage, {"auto", "resident", "streamed"},
                    "Keep all stacks on the device, or not"),
      path_option("cache", options.cache, "DIR", "Where prepared stacks are kept; default: ~/.cache/mri-train"),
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

double default_rate(const FitOptions& options) {
  if (options.model.encoder == EncoderKind::small) return options.weights.empty() ? 3e-3 : 1e-3;
  // AlexNet has no normalisation to steady it.
  if (options.model.encoder == EncoderKind::alexnet) return options.weights.empty() ? 1e-4 : 2e-5;
  return options.weights.empty() ? 3e-4 : 5e-5;
}

}  // namespace

std::vector<OptionGroup> describe(FitOptions& options) {
  return {
      {"Data", describe_targets(options.data) + describe_layout(options.data)},
      {"Preparation", describe(options.prepare)},
      {"Model",
       describe(options.model) + Options{weights_option(options.weights),
                                         choice_option("norm", options.norm, {"auto", "live", "frozen"},
                                                       "BatchNorm's statistics; auto: frozen with --weights")}},
      {"Batching", describe_fit_plan(options)},
      {"Learning", describe(options.learning)},
      {"Augmentation", describe(options.augment)},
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
      {"Data", Options{split} + describe_layout(options.data)},
      {"Batching", describe(options.plan)},
      {"Hardware", describe(options.runtime)},
  };
}

Options describe_model_file(DataOptions& data, PrepareOptions& prepare, ModelOptions& model) {
  // These say what a label and a series mean, whichever table they come from.
  Options meaning = describe_layout(data);
  std::erase_if(meaning, [](const Option& option) {
    return option.name != "select" && option.name != "positive" && option.name != "negative";
  });
  return describe_targets(data) + meaning + describe(prepare) + describe(model);
}

void inherit_layout(DataOptions& options, DataOptions run) {
  DataOptions untouched;
  const Options own = describe_layout(options);
  const Options defaults = describe_layout(untouched);
  const Options inherited = describe_layout(run);
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].get() == defaults[i].get()) apply_config(format_config({inherited[i]}), {}, own);
  }
}

void resolve_defaults(FitOptions& options) {
  if (!options.learning.lr) options.learning.lr = default_rate(options);
  if (options.norm == NormMode::automatic) options.norm = options.weights.empty() ? NormMode::live : NormMode::frozen;
  options.model.freeze_norm = options.norm == NormMode::frozen;
}

}  // namespace mri
