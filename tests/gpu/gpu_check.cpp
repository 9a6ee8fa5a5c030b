// Holds the CUDA path against the CPU's. It needs no test framework, so that it builds on a machine without one.
//
//   gpu_check SCRATCH [DEVICE]      with DEVICE cpu, it rehearses the parts that need no GPU

#include <fmt/format.h>

#include <iostream>

#include "batching/src/render/render.h"
#include "tests/support/noise_exams.h"
#include "tests/support/tensors.h"
#include "train/src/defaults.h"
#include "train/src/trainer.h"

namespace mri::testing {
namespace {

// A run warns and goes on when its kernel or graph is wrong. Here that is a failure.
struct StrictLog : Log {
  void warn(std::string_view text) override { throw Error(std::string(text)); }
};

constexpr int size = 70;  // which every encoder takes

struct Outcome {
  double train_loss = 0;
  at::Tensor valid_logits;
};

class Checks {
 public:
  Checks(const std::filesystem::path& scratch, at::Device device)
      : device_(device),
        dataset_(noise_exams(
            scratch, {.train = device.is_cuda() ? 48 : 6, .valid = 4, .size = size, .min_depth = 4, .max_depth = 12})),
        masked_(with_masks(dataset_, scratch)) {}

  int run() {
    for (const at::ScalarType precision : precisions()) {
      for (const at::ScalarType stored : {at::kByte, at::kShort}) {
        check(fmt::format("input kernel, {} to {}", c10::toString(stored), c10::toString(precision)), [&] {
          checked_render(fused_render(device_), at::TensorOptions(device_).dtype(stored), 224, precision, log_);
          return "agrees with grid_sample";
        });
      }
    }
    for (const auto& [encoder, name] : {std::pair(EncoderKind::small, "small"),
                                        {EncoderKind::alexnet, "alexnet"},
                                        {EncoderKind::resnet18, "resnet18"},
                                        {EncoderKind::resnet50, "resnet50"},
                                        {EncoderKind::resnet3d, "resnet3d"},
                                        {EncoderKind::dinov2, "dinov2"},
                                        {EncoderKind::unet, "unet"}}) {
      against_cpu(encoder, name);
      graph_against_eager(encoder, name);
    }
    std::cout << fmt::format("{} passed, {} failed\n", passed_, failed_);
    return failed_ > 0 ? 1 : 0;
  }

 private:
  [[nodiscard]] std::vector<at::ScalarType> precisions() const {
    if (!device_.is_cuda()) return {at::kFloat};
    if (cuda::card(device_).has_bf16) return {at::kFloat, at::kHalf, at::kBFloat16};
    return {at::kFloat, at::kHalf};
  }

  FitOptions options_for(EncoderKind encoder, NormMode norm) {
    FitOptions options;
    options.model = {.encoder = encoder, .spatial_pooling = Pooling::mean};
    options.prepare.size = size;
    options.data.segment = encoder == EncoderKind::unet;
    if (encoder == EncoderKind::dinov2) options.model.pooling = Pooling::attention;
    options.model.adjacent = encoder == EncoderKind::resnet18;
    options.plan.batch_size = 4;
    options.norm = norm;
    // Enough to move the logits, and too little for rounding to send two runs apart.
    options.learning.lr = 1e-5;
    options.weights = "none";
    // The parts of the update that only some runs have.
    options.learning.ema = 0.9;
    options.learning.clip_norm = 10;
    Log quiet;  // It warns of BatchNorm frozen on random weights, which is meant here.
    resolve_defaults(options, quiet);
    return options;
  }

  void against_cpu(EncoderKind encoder, std::string_view name) {
    for (const Batching batching : {Batching::packed, Batching::padded}) {
      // Frozen, since live statistics would see the filler that only a GPU adds.
      FitOptions options = options_for(encoder, NormMode::frozen);
      options.plan.batching = batching;
      options.runtime.storage = batching == Batching::packed ? Storage::resident : Storage::streamed;
      check(fmt::format("{}, {}, against the CPU", name,
                        batching == Batching::packed ? "packed and resident" : "padded and streamed"),
            [&] { return compare(train(options, {device_}), train(options, {}), 0.01); });
    }
  }

  void graph_against_eager(EncoderKind encoder, std::string_view name) {
    for (const at::ScalarType precision : precisions()) {
      FitOptions with_graph = options_for(encoder, NormMode::live);
      with_graph.runtime.storage = Storage::streamed;
      FitOptions eager = with_graph;
      eager.cuda_graph = false;
      check(fmt::format("{}, {}, graph against eager", name, c10::toString(precision)), [&] {
        return compare(train(with_graph, {device_, precision}), train(eager, {device_, precision}),
                       precision == at::kFloat ? 0.01 : 0.1);
      });
    }
  }

  // Two epochs. In the second, once cuDNN has tuned, any wait for the device is an error.
  Outcome train(const FitOptions& options, const Hardware& hardware) {
    Trainer trainer(options.data.segment ? masked_ : dataset_, options, hardware, log_);
    const bool on_gpu = hardware.device.is_cuda();
    if (on_gpu && options.cuda_graph && options.plan.batching == Batching::packed && !trainer.replays_steps())
      throw Error("no graph was captured");
    Outcome outcome;
    for (int epoch = 0; epoch < 2; ++epoch) {
      Pass pass = trainer.begin_training("");
      if (on_gpu) cuda::forbid_synchronization(epoch == 1);
      while (!pass.done()) trainer.step(pass, Schedule(options.learning));
      if (on_gpu) cuda::forbid_synchronization(false);
      outcome.train_loss = pass.finish().loss;
    }
    std::vector<at::Tensor> logits;
    for (const auto& [exam, row] : trainer.validate("").rows) logits.push_back(at::tensor(row));
    outcome.valid_logits = joined(logits);
    return outcome;
  }

  static std::string compare(const Outcome& actual, const Outcome& expected, double tolerance) {
    const double loss_gap = std::abs(actual.train_loss / expected.train_loss - 1);
    const double logit_gap = relative_gap(actual.valid_logits, expected.valid_logits);
    std::string figures = fmt::format("loss differs by {:.1e} and logits by {:.1e}, relative", loss_gap, logit_gap);
    if (!(loss_gap < tolerance && logit_gap < tolerance)) throw Error(figures);
    return figures;
  }

  template <class Check>
  void check(const std::string& name, Check body) {
    try {
      std::cout << fmt::format("ok      {}: {}\n", name, body()) << std::flush;
      ++passed_;
    } catch (const std::exception& error) {
      std::cout << fmt::format("FAILED  {}: {}\n", name, error.what()) << std::flush;
      ++failed_;
      if (device_.is_cuda()) cuda::forbid_synchronization(false);
    }
  }

  at::Device device_;
  Dataset dataset_, masked_;
  StrictLog log_;
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace
}  // namespace mri::testing

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw mri::Error("Usage: gpu_check SCRATCH [DEVICE]");
    std::filesystem::create_directories(argv[1]);
    mri::RuntimeOptions runtime;
    runtime.device = argc > 2 ? argv[2] : "cuda";
    mri::Log quiet;
    return mri::testing::Checks(argv[1], mri::choose_hardware(runtime, quiet).device).run();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
