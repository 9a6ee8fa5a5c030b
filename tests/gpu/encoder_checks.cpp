#include "device/internal/cuda/layer_job.h"
#include "tests/gpu/training.h"
#include "tests/support/planned.h"

namespace mri::testing {
namespace {

// Means, since a maximum that changes hands moves a whole gradient. Between them the encoders cover every option.
ModelOptions model_with(const std::string& encoder) {
  ModelOptions model{.pooling = "mean", .spatial_pooling = "mean"};
  model.encoder = encoder;
  if (encoder == "small") model.pooling = model.spatial_pooling = "max";
  if (encoder == "dinov2") model.pooling = "attention";
  if (encoder == "resnet18") model.pooling = "sum";
  if (encoder == "alexnet") model.pooling = model.spatial_pooling = "layout";
  if (encoder == "convnext_atto") model.pooling = "transformer";
  if (encoder == "convnext_tiny") model.pooling = "exam-attention";
  if (encoder == "convnext_femto" || encoder == "efficientnet_b0") model.dropout = model.drop_path = 0.2;
  if (encoder == "resunet") model.members = 2;
  model.adjacent = encoder == "resnet34";
  return model;
}

Trained with_graph(Trained trained) {
  if (!trained.replayed) throw Error("no graph was captured");
  return trained;
}

// The kernel that a planted fault wraps.
void (*sound_kernel)(const cuda::LayerJob&) = nullptr;

template <cuda::LayerJob::Kind kind>
void spoil(const cuda::LayerJob& given) {
  cuda::LayerJob job = given;
  using Kind = cuda::LayerJob::Kind;
  if (job.kind == kind && kind == Kind::activate) job.residual = nullptr;
  if (job.kind == kind && kind == Kind::activate_gradient) job.activated = job.in;
  if (job.kind == kind && kind == Kind::pool_gradient) job.padding = 0;
  sound_kernel(job);
}

}  // namespace

void check_encoder(CheckList& list, const Dataset& dataset, at::Device device, const std::string& name,
                   const std::vector<at::ScalarType>& precisions) {
  StrictLog log;
  // Frozen, since live statistics would see the filler that only a GPU adds.
  const FitOptions frozen = options_for(model_with(name), NormMode::frozen);
  const Trained on_cpu = train(dataset, frozen, Machine{}, log);
  for (const at::ScalarType precision : precisions) {
    list.check(fmt::format("{}, {}, against the CPU", name, c10::toString(precision)), [&] {
      return compare(with_graph(train(dataset, frozen, machine_under_test(device, precision), log)), on_cpu, precision);
    });
    list.check(fmt::format("{}, {}, live statistics, graph against eager", name, c10::toString(precision)), [&] {
      FitOptions live = options_for(model_with(name), NormMode::live);
      live.runtime.storage = Storage::streamed;
      Machine machine = machine_under_test(device, precision);
      const Trained replayed = with_graph(train(dataset, live, machine, log));
      live.cuda_graph = false;
      // Both take the same kernels, but a GPU's backward ones add in no fixed order.
      machine.reversed.backward = false;
      return compare(replayed, train(dataset, live, machine, log), precision);
    });
  }
  list.check(name + ", padded and streamed, against the CPU", [&] {
    FitOptions padded = frozen;
    padded.plan.batching = Batching::padded;
    padded.runtime.storage = Storage::streamed;
    return compare(train(dataset, padded, machine_under_test(device, at::kFloat), log),
                   train(dataset, padded, Machine{}, log), at::kFloat);
  });
}

void check_masks(CheckList& list, const Dataset& masked, const Dataset& with_labels, at::Device device) {
  StrictLog log;
  const Machine machine = machine_under_test(device, at::kFloat);
  list.check("the default segmentation's steps of one shape", [&] {
    FitOptions options;
    options.data.segment = true;
    options.prepare.size = check_size;
    const ModelPlan plan = plan_as_given(masked, with_defaults(options, log), machine.hardware);
    Trainer trainer(masked, plan, machine.hardware, log);
    if (!trainer.replays_steps()) throw Error("no graph was captured");
    int steps = 0, replayed = 0;
    for (int epoch = 0; epoch < 10; ++epoch) {
      for (Pass pass = trainer.begin_training(""); !pass.done(); ++steps)
        replayed += pass.next()->slices.size(0) == plan.options.plan.slice_budget ? 1 : 0;
    }
    const std::string count = fmt::format("{} of {}", replayed, steps);
    return 10 * replayed >= 9 * steps ? count : throw Error(count);
  });
  list.check("a cascade with regions and a class that was not drawn, against the CPU", [&] {
    Dataset partial = masked;
    partial.mask_regions = {{"all", masked.mask_values}};
    for (size_t exam = 0; exam < partial.stack_masks.size(); exam += 3) {
      std::vector<ClassExtent>& classes = partial.stack_masks[exam][0].classes;
      classes.resize(masked.mask_values.size());
      classes.back().is_annotated = false;
    }
    ModelOptions model = model_with("resunet");
    model.members = 1;
    model.cascade = 2;
    const FitOptions options = options_for(model, NormMode::frozen);
    return compare(with_graph(train(partial, options, machine, log)), train(partial, options, Machine{}, log),
                   at::kFloat);
  });
  list.check("masks beside labels, with every artefact, against the CPU", [&] {
    ModelOptions model = model_with("resunet");
    model.pooling = "mean-max";
    model.members = 1;
    FitOptions options = options_for(model, NormMode::frozen);
    options.data.segment = false;
    options.data.with_masks = true;
    options.augment = {
        .gamma = 0.3, .bias_field = 0.3, .noise = 0.1, .blur = 1, .low_resolution = 0.5, .warp = 0.05, .tilt = 10};
    return compare(with_graph(train(with_labels, options, machine, log)), train(with_labels, options, Machine{}, log),
                   at::kFloat);
  });
}

void check_planted_faults(CheckList& list, const Dataset& dataset, at::Device device) {
  Log log;
  const FitOptions options = options_for(model_with("resnet3d"), NormMode::frozen);
  const Trained on_cpu = train(dataset, options, Machine{}, log);
  const auto expect_caught = [&](const std::string& fault, const std::function<void(Machine&)>& plant) {
    list.check("planted fault, " + fault, [&] {
      Machine machine = machine_under_test(device, at::kFloat);
      plant(machine);
      const Trained faulty = train(dataset, options, machine, log);
      try {
        compare(faulty, on_cpu, at::kFloat);
      } catch (const Error& gaps) {
        return fmt::format("caught ({})", gaps.what());
      }
      throw Error("it went unnoticed");
    });
  };
  using Kind = cuda::LayerJob::Kind;
  for (const auto& [fault, kernel] : {std::pair("no shortcut", &spoil<Kind::activate>),
                                      {"the wrong mask for ReLU's gradient", &spoil<Kind::activate_gradient>},
                                      {"the pool's gradient a pixel off", &spoil<Kind::pool_gradient>}})
    expect_caught(fault, [&](Machine& machine) { sound_kernel = std::exchange(machine.fusion.run_job, kernel); });
  expect_caught("graphs that stop working after the first step", [](Machine& machine) {
    machine.hardware.capture = [capture = machine.hardware.capture](const std::function<void()>& work) {
      return [replay = capture(work), replays = 0]() mutable {
        if (++replays <= 2) replay();
      };
    };
  });
}

}  // namespace mri::testing
