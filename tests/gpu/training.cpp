#include "tests/gpu/training.h"

#include "tests/support/gpu_on_host.h"
#include "tests/support/planned.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

// Each is a share of the expected value's norm. Rounding alone moves one step's outputs by about 1e-6 in fp32 and 1e-2
// in 16 bits. Gradients move by the root of that, since a few ReLUs and maxima fall the other way, and Adam then
// magnifies the smallest. A wrong kernel or graph moves them by about 1.
struct Limits {
  double first_outputs, whole_gradient, worst_gradient, last_outputs, change, distance;
};
constexpr double unchecked = std::numeric_limits<double>::infinity();
constexpr Limits in_fp32{1e-3, 0.03, 0.1, 0.1, 0.3, 0.1};
// A deep network's weights soon go their own way here, but they go as far.
constexpr Limits in_16_bits{0.1, 0.1, 0.7, 0.3, unchecked, 0.2};

// Of any one tensor. Some have a true gradient of 0, such as the bias of attention's keys.
double worst_gap(const NamedTensors& actual, const NamedTensors& expected, double whole_norm) {
  double worst = 0;
  for (const auto& [name, tensor] : expected) {
    const double size = std::max(tensor.norm().item<double>(), 1e-3 * whole_norm);
    worst = std::max(worst, (actual.at(name) - tensor).norm().item<double>() / size);
  }
  return worst;
}

at::Tensor joined_values(const NamedTensors& tensors) {
  std::vector<at::Tensor> values;
  for (const auto& [name, tensor] : tensors) values.push_back(tensor);
  return joined(values);
}

}  // namespace

Machine machine_under_test(at::Device device, at::ScalarType precision) {
  StrictLog log;
  if (device.is_cpu()) {
    const Fusion fusion = gpu_fusion_on_host(/*with_library=*/precision == at::kBFloat16);
    return {{device, precision, {}, capture_on_host}, checked_fusion(fusion, device, precision, log), {true, true}};
  }
  RuntimeOptions runtime;
  runtime.device = device.str();
  runtime.precision = precision == at::kFloat  ? Precision::fp32
                      : precision == at::kHalf ? Precision::fp16
                                               : Precision::bf16;
  const Hardware hardware = choose_hardware(runtime, log);
  return {hardware, current_fusion()};
}

FitOptions options_for(const ModelOptions& model, NormMode norm) {
  FitOptions options;
  options.model = model;
  options.prepare.size = check_size;
  options.data.segment = is_whole_unet(encoder_of(model));
  options.plan.batch_size = 3;
  // With masks a graph would choose its own, and the runs to compare would take other steps.
  if (options.data.segment) options.plan.slice_budget = 12;
  options.runtime.storage = Storage::resident;
  options.norm = norm;
  options.weights = "none";
  // Enough to move the logits, and too little for rounding to send two runs apart.
  options.learning.lr = 1e-5;
  options.learning.ema = 0.9;
  options.learning.clip_norm = 10;
  Log quiet;  // It warns of BatchNorm frozen on random weights, which is meant here.
  return with_defaults(options, quiet);
}

Trained train(const Dataset& dataset, const FitOptions& options, const Machine& machine, Log& log,
              const Extensions& extensions) {
  const auto fusion = use_fusion(machine.fusion);
  reversed_sums() = machine.reversed;
  Trainer trainer = trainer_for(dataset, options, machine.hardware, log, extensions);
  const NamedTensors& optimizer = trainer.learner().optimizer.state();
  // At fp16's first scale the updates are skipped, which would leave nothing to compare.
  if (optimizer.contains("loss_scale")) optimizer.at("loss_scale").fill_(32);
  const at::Tensor first_weights = joined(trainer.learner().model.parameters());
  const Schedule schedule(options.learning);
  Trained trained;
  trained.replayed = trainer.replays_steps();

  Pass first = trainer.begin_training("");
  trainer.step(first, schedule);
  const NamedTensors tally = first.tally(1);
  trained.first_rows = tally.at("rows");
  trained.first_loss = tally.at("losses").sum().item<double>();
  // After one update, Adam's mean is a tenth of the gradient.
  trained.first_gradients = copy_to_host(under("mean.", optimizer));
  while (!first.done()) trainer.step(first, schedule);
  first.finish();

  Pass second = trainer.begin_training("");
  {
    const auto forbid = [on_gpu = machine.hardware.device.is_cuda()](bool on) {
      if (on_gpu) cuda::forbid_synchronization(on);
    };
    const auto allow = c10::make_scope_exit([&] { forbid(false); });
    forbid(true);
    while (!second.done()) trainer.step(second, schedule);
  }
  trained.last_loss = second.finish().loss;
  trained.change = joined(trainer.learner().model.parameters()) - first_weights;
  const PassFigures valid = trainer.validate("");
  std::vector<at::Tensor> rows;
  for (const auto& [exam, row] : valid.rows) rows.push_back(at::tensor(row));
  trained.valid_rows = joined(rows);
  // The rows of masks count pixels, and one that changes its class is no fault. The losses stand in for them.
  if (options.data.has_masks()) {
    trained.first_rows = at::tensor(trained.first_loss);
    trained.valid_rows = at::tensor(valid.loss);
  }
  return trained;
}

std::string compare(const Trained& actual, const Trained& expected, at::ScalarType precision) {
  const Limits& limits = precision == at::kFloat ? in_fp32 : in_16_bits;
  const at::Tensor gradient = joined_values(expected.first_gradients);
  std::string figures;
  bool holds = true;
  const auto judge = [&](std::string_view name, double gap, double limit) {
    figures += fmt::format("{} {:.1e}{}", name, gap, gap < limit ? "" : fmt::format(" (OVER {})", limit));
    holds = holds && gap < limit;
  };
  judge("one step: logits", relative_gap(actual.first_rows, expected.first_rows), limits.first_outputs);
  judge(", loss", std::abs(actual.first_loss / expected.first_loss - 1), limits.first_outputs);
  judge(", gradient", relative_gap(joined_values(actual.first_gradients), gradient), limits.whole_gradient);
  judge(", worst tensor", worst_gap(actual.first_gradients, expected.first_gradients, gradient.norm().item<double>()),
        limits.worst_gradient);
  judge("; two epochs: logits", relative_gap(actual.valid_rows, expected.valid_rows), limits.last_outputs);
  judge(", loss", std::abs(actual.last_loss / expected.last_loss - 1), limits.last_outputs);
  judge(", change of weights", relative_gap(actual.change, expected.change), limits.change);
  judge(", its length", std::abs((actual.change.norm() / expected.change.norm()).item<double>() - 1), limits.distance);
  if (!holds) throw Error(figures);
  return figures;
}

}  // namespace mri::testing
