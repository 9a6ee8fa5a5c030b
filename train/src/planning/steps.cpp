// What each candidate keeps in memory, and how often it is saved.

#include <fmt/format.h>

#include "batching/internal/sampling.h"
#include "batching/internal/slice_store.h"
#include "train/src/options/defaults.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"
#include "train/src/step/memory.h"
#include "train/src/targets/targets.h"
#include "train/src/targets/task.h"

namespace mri {
namespace {

// Of each fold's training exams, as an epoch sees them at most.
std::vector<std::vector<ExamDepth>> depths_by_fold(const Dataset& dataset, const SamplingOptions& sampling) {
  std::vector<std::vector<ExamDepth>> all;
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
    std::vector<int> train = exams_in(dataset.manifest, Split::train);
    std::erase_if(train, [&](int exam) { return fold && dataset.manifest.exams[exam].fold == fold; });
    all.push_back(deepest_samples(dataset, train, sampling));
  }
  return all;
}

int deepest_of(const std::vector<ExamDepth>& depths) { return std::ranges::max(depths, {}, &ExamDepth::slices).slices; }

int64_t slices_of_a_step(const Dataset& dataset, const FitOptions& options) {
  int64_t most = 0;
  for (const std::vector<ExamDepth>& depths : depths_by_fold(dataset, options.sampling))
    most = std::max({most, largest_step(depths, Planner(depths, options.plan)), int64_t{deepest_of(depths)}});
  return most;
}

double bytes_of_features(const Dataset& dataset, const ModelFacts& model) {
  double slices = 0;
  for (const std::vector<CachedStack>& stacks : dataset.stacks)
    slices += dataset.series_are_channels ? stacks.front().depth : depth_of(stacks).slices;
  return slices * static_cast<double>(model.slice_features * sizeof(float));
}

bool keeps_resident(const Deciding& run, const FitOptions& options) {
  // On a CPU the mapped cache is in the device's memory already, so a large second copy would only delay the start.
  constexpr double most_on_cpu = 256 << 20;
  if (options.runtime.storage != Storage::automatic) return options.runtime.storage == Storage::resident;
  // The larger part of a GPU stays free for the step.
  double most = run.facts.machine.is_gpu ? run.facts.machine.device_bytes / 3 : most_on_cpu;
  if (options.memory_gb) most = std::min(most, run.memory_bytes() / 3);
  const Dataset& dataset = *run.facts.dataset;
  return static_cast<double>(resident_bytes(dataset, exams_in_use(dataset.manifest))) <= most;
}

const ModelFacts& facts_of(const Deciding& run, const CandidatePlan& plan, int64_t useful_slices = 0) {
  const std::string key = plan.name + (plan.on_features ? " on features" : "");
  if (!run.facts.models.contains(key)) ask({Question::About::model, {plan.options, {plan}}, key, useful_slices});
  return run.facts.models.at(key);
}

CandidatePlan begin_plan(const Deciding& run, const char* name, const FitOptions& options,
                         const std::optional<ModelDescription>& stored) {
  const EncoderSpec encoder = encoder_spec(options);
  const int size = options.prepare.size;
  if (size < encoder.least_size)
    throw Error(fmt::format("The encoder {} needs --size {} or more, not {}.", encoder.name, encoder.least_size, size));
  if (size_for(encoder, size) != size) {
    throw Error(fmt::format("The encoder {} needs a --size that is a multiple of {}, such as {}, not {}.", encoder.name,
                            encoder.size_step, size_for(encoder, size), size));
  }
  if (const int cascade = options.model.cascade; size % cascade != 0 || (cascade > 1 && size < 8 * cascade))
    throw Error(fmt::format("--cascade {} needs a --size that is a multiple of it, from {} up, not {}.", cascade,
                            8 * cascade, size));
  CandidatePlan plan{{options, stored ? *stored : describe_model(options, run.facts.dataset->slice_labels.names)},
                     name};
  plan.on_features = options.model.freeze_encoder && !options.augment.enabled && !run.asked.has_own_augmentation &&
                     !measures_masks(options);
  return plan;
}

// Series of one plane and depth are taken to show the same slices. Where they do not, a ridge finds no use in it.
void describe_focus(const Dataset& dataset, ModelDescription& model) {
  std::vector<float> pixels;
  size_t alike = 0, unlike = 0;
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    const CachedStack* before = nullptr;
    for (const CachedStack& stack : dataset.stacks[exam]) {
      if (stack.depth == 0) continue;
      pixels.push_back(stack.pixel_mm > 0 ? stack.pixel_mm : 1);
      if (before != nullptr) ++(before->depth == stack.depth && before->plane == stack.plane ? alike : unlike);
      before = &stack;
    }
  }
  std::ranges::sort(pixels);
  model.pixel_mm = pixels.empty() ? 1 : pixels[pixels.size() / 2];
  model.compares_series = alike > unlike;
}

// Whole scans where they fit, and else slabs that leave some room.
void choose_slabs(const Dataset& dataset, int64_t most, Draft& draft) {
  const int deepest =
      deepest_of(deepest_samples(dataset, exams_in(dataset.manifest, Split::train), draft.options.sampling));
  int slices = deepest;
  while (slices > 8 && slices > most) slices = slices * 3 / 4;
  if (slices == deepest) return;
  draft.choose(fmt::format("{} do not fit in memory", deepest), [&](FitOptions& options) {
    options.sampling.slices = std::max<int>(1, slices / std::max<int>(1, static_cast<int>(dataset.mask_series.size())));
  });
}

// The lowest slice budget, from that of `options` up, at which 19 in 20 steps fill up to one shape.
int budget_for_one_shape(const std::vector<ExamDepth>& depths, PlanOptions options, double most_filler) {
  const int deepest = std::ranges::max(depths, {}, &ExamDepth::slices).slices;
  for (int budget = Planner(depths, options).slice_budget();; budget = std::min(deepest, budget + 1 + budget / 32)) {
    options.slice_budget = budget;
    const Planner planner(depths, options);
    if (budget >= deepest || planner.share_at_budget(planner.plan(0, 1), most_filler) >= 0.95) return budget;
  }
}

// The first fold settles the slice budget, and the others must fit with it.
void choose_steps(Deciding& run, int64_t most, bool with_graph) {
  const Dataset& dataset = *run.facts.dataset;
  FitOptions& options = run.draft.options;
  const TrainingTraits traits = traits_of(options);
  if (!run.asked.stored && options.preset == "auto" && traits.may_take_slabs) choose_slabs(dataset, most, run.draft);
  if (!options.model.widths.empty() && options.model.unet_norm == UNetNorm::automatic)
    options.model.unet_norm = options.sampling.slices ? UNetNorm::batch : UNetNorm::stack;
  const bool packs = options.plan.batching == Batching::packed;
  for (const std::vector<ExamDepth>& depths : depths_by_fold(dataset, options.sampling)) {
    if (run.facts.machine.has_graphs && traits.most_filler && packs && !options.plan.slice_budget)
      options.plan.slice_budget = budget_for_one_shape(depths, options.plan, *traits.most_filler);
    fit_steps_in_memory(depths, most, options, run.draft, with_graph);
    if (packs) options.plan.slice_budget = Planner(depths, options.plan).slice_budget();
    options.shrink_to_fit = false;
  }
}

// A save writes the weights five times: with an optimiser's two moments in the checkpoint, and as last and as best.
double seconds_between_saves(double weight_bytes, double checkpoint_minutes) {
  constexpr double bytes_a_second = 10e6, bytes_that_cost_nothing = 8e6;
  const double bytes = 5 * weight_bytes;
  return bytes <= bytes_that_cost_nothing ? 0 : std::min(bytes / bytes_a_second, 60 * checkpoint_minutes);
}

}  // namespace

void fit_steps_in_memory(const std::vector<ExamDepth>& training, int64_t most, FitOptions& options, Log& log,
                         bool with_graph) {
  const Planner planner(training, options.plan);
  const int deepest_exam = deepest_of(training);
  const int64_t wanted = std::max<int64_t>(largest_step(training, planner), deepest_exam);
  // A graph keeps a step's memory to itself, and odd packs need as much again.
  if (with_graph && options.shrink_to_fit && int64_t{2} * deepest_exam <= most) most /= 2;
  if (wanted <= most) return;
  if (deepest_exam > most && traits_of(options).may_take_slabs && most > 0) {
    throw Error(fmt::format(
        "A step on {} slices of one exam does not fit in memory. --train-slices {} would, or lower --size. --memory "
        "overrides the amount that counts as free.",
        deepest_exam, std::max<int64_t>(1, most / std::max<int64_t>(1, std::ssize(options.data.mask_series)))));
  }
  if (deepest_exam > most) {
    throw Error(
        fmt::format("The deepest exam's {} slices do not fit in memory, even alone. Lower --size, or use fewer "
                    "--series or a smaller --encoder. --memory overrides the amount that counts as free.",
                    deepest_exam));
  }
  if (planner.batching() != Batching::packed || !options.shrink_to_fit) {
    throw Error(
        fmt::format("A step of {} slices does not fit in memory. With --batching packed, --slice-budget {} would, "
                    "and --slice-budget auto also keeps the effective batch by accumulating gradients.",
                    wanted, most));
  }
  const auto parts = static_cast<int>((wanted + most - 1) / most);
  options.plan.slice_budget = static_cast<int>((wanted + parts - 1) / parts);
  options.learning.accumulate = options.learning.accumulate.value_or(1) * parts;
  log.note(fmt::format("Memory: {} slices do not fit at once, so each update sums {} packs of {}", wanted,
                       *options.learning.accumulate, *options.plan.slice_budget));
}

CandidatePlan plan_network(Deciding& run, const std::optional<ModelDescription>& stored) {
  const Dataset& dataset = *run.facts.dataset;
  Draft& draft = run.draft;
  const FitOptions& options = draft.options;
  CandidatePlan plan = begin_plan(run, network_name, options, stored);
  if (options.model.freeze_encoder && options.augment.enabled && !run.asked.has_own_augmentation)
    draft.note("With --augment 0, the frozen encoder's features would be computed just once.");
  if (const double bytes = plan.on_features ? bytes_of_features(dataset, facts_of(run, plan)) : 0;
      bytes > run.memory_bytes() / 2) {
    draft.note(fmt::format("Memory: {:.2g} GB of features do not fit, so the frozen encoder runs in every epoch",
                           bytes / 1e9));
    plan.on_features = false;
  }
  plan.resident = keeps_resident(run, options);
  const bool may_replay = run.facts.machine.has_graphs && options.cuda_graph;
  // A program's own loss may use the batch's exams, or state of its own. A graph would freeze both, unnoticed.
  if (may_replay && run.asked.has_own_loss) draft.note("No CUDA graph, since the loss is your own");
  plan.graph = may_replay && !run.asked.has_own_loss && !plan.on_features && options.plan.batching == Batching::packed;

  const bool may_add_networks = !stored && options.preset == "auto" && traits_of(options).may_average_networks;
  const int copies = (plan.graph && options.shrink_to_fit ? 2 : 1) * (may_add_networks ? most_averaged_networks : 1);
  const int64_t useful = copies * slices_of_a_step(dataset, options);
  const ModelFacts& model = facts_of(run, plan, useful);
  // One fold's budget can make another fold's step a little larger than any that was tried.
  const bool is_ample = plan.on_features || model.most_slices >= useful;
  const bool was_tried_twice = plan.graph && options.shrink_to_fit;
  choose_steps(run, is_ample ? std::numeric_limits<int>::max() : model.most_slices, plan.graph);
  if (was_tried_twice && !is_ample && model.most_slices < 2 * slices_of_a_step(dataset, options)) {
    draft.choose("a graph would not fit in memory beside a step", [](FitOptions& own) { own.cuda_graph = false; });
    plan.graph = options.cuda_graph;
  }
  plan.options = options;
  if (!stored) plan.model = describe_model(options, dataset.slice_labels.names);
  plan.seconds_between_saves = seconds_between_saves(model.weight_bytes, options.checkpoint_minutes);
  return plan;
}

int networks_that_fit(const Deciding& run, const CandidatePlan& network) {
  return static_cast<int>(facts_of(run, network).most_slices /
                          ((network.graph ? 2 : 1) * slices_of_a_step(*run.facts.dataset, network.options)));
}

CandidatePlan plan_ridge(const Deciding& run, const FitOptions& options,
                         const std::optional<ModelDescription>& stored) {
  const Dataset& dataset = *run.facts.dataset;
  CandidatePlan plan = begin_plan(run, measures_masks(options) ? masks_name : ridge_name, options, stored);
  if (!stored && plan.model.spatial_pooling == "focal") describe_focus(dataset, plan.model);
  const ModelFacts& model = facts_of(run, plan);
  // All is on the host: the features, three copies of what the head sees, and three of the products of exams.
  const double exams = static_cast<double>(dataset.stacks.size()), inputs = static_cast<double>(model.exam_features);
  const double needed = bytes_of_features(dataset, model) + 3 * exams * inputs * sizeof(float) +
                        3 * std::pow(std::min(exams, inputs), 2) * sizeof(double);
  const double free = run.facts.machine.is_gpu ? run.facts.machine.host_bytes : run.memory_bytes();
  if (needed <= free) return plan;
  throw Error(fmt::format(
      "A ridge head on these exams needs {:.2g} GB of the host's memory, and there are {:.2g}. Use fewer --series, or "
      "pass "
      "{}. On a CPU, --memory overrides the amount that counts as free.",
      needed / 1e9, free / 1e9, measures_masks(options) ? "a lower --size or --with-masks=0" : "--head trained"));
}

}  // namespace mri
