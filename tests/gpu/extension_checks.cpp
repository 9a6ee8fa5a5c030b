#include "mri/models/encoder.h"
#include "tests/gpu/training.h"
#include "tests/support/noise_exams.h"
#include "tests/support/planned.h"

namespace mri::testing {
namespace {

using Quirk = std::function<at::Tensor(const at::Tensor& maps)>;

// One convolution and, in training, something that an encoder of a user's might do.
class QuirkyEncoder : public Encoder {
 public:
  explicit QuirkyEncoder(Quirk quirk)
      : quirk_(std::move(quirk)), weight_(register_parameter("weight", 0.2 * at::randn({8, 1, 5, 5}))) {}

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override {
    const at::Tensor maps = at::conv2d(slices, weight_, {}, 4).relu();
    return is_training() ? quirk_(maps) : maps;
  }
  [[nodiscard]] int64_t width() const override { return 8; }

 private:
  Quirk quirk_;
  at::Tensor weight_;
};

FitOptions with_quirk(const Quirk& quirk) {
  return options_for({.pooling = "mean",
                      .spatial_pooling = "mean",
                      .custom_encoder = [quirk](int /*channels*/) { return std::make_shared<QuirkyEncoder>(quirk); }},
                     NormMode::live);
}

struct KeptWarning : Log {
  void warn(std::string_view text) override { warning = text.substr(0, text.find('\n')); }
  std::string warning;
};

}  // namespace

void check_extensions(CheckList& list, const Dataset& dataset, at::Device device) {
  StrictLog log;
  const Machine machine = machine_under_test(device, at::kFloat);
  const auto check_dropout = [&] {
    FitOptions options = with_quirk([](const at::Tensor& maps) { return at::dropout(maps, 0.5, true); });
    const Trained replayed = train(dataset, options, machine, log);
    if (!replayed.replayed) throw Error("no graph was captured");
    options.cuda_graph = false;
    return compare(replayed, train(dataset, options, machine, log), at::kFloat);
  };
  list.check("an encoder with dropout, graph against eager", check_dropout);

  list.check("a loss that looks at the batch's exams, against the CPU", [&] {
    const Extensions own{.loss = [](const at::Tensor& logits, const Batch& batch) {
      return (logits.narrow(0, 0, std::ssize(batch.exams)) - batch.exams.at(0) % 3).square().sum();
    }};
    const FitOptions options = options_for({.encoder = "small"}, NormMode::frozen);
    return compare(train(dataset, options, machine, log, own), train(dataset, options, Machine{}, log, own),
                   at::kFloat);
  });
  list.check("every kind of target, with covariates and slice labels, against the CPU", [&] {
    FitOptions options = options_for({.encoder = "small"}, NormMode::frozen);
    const Dataset mixed = with_every_kind(dataset, options.data);
    const Trained replayed = train(mixed, options, machine, log);
    if (!replayed.replayed) throw Error("no graph was captured");
    return compare(replayed, train(mixed, options, Machine{}, log), at::kFloat);
  });
  if (!device.is_cuda()) return;

  // Each must end in a warning, with the device fit for the next training and the graph's memory given back.
  constexpr int64_t ballast_bytes = int64_t{1} << 29;
  const auto expect_refused = [&](const std::string& name, int first_call, const std::function<void()>& misdeed) {
    list.check("an encoder that " + name, [&] {
      int calls = 0;
      const FitOptions options = with_quirk([&](const at::Tensor& maps) {
        const at::Tensor ballast = at::empty({ballast_bytes}, maps.options().dtype(at::kByte));
        if (++calls >= first_call) misdeed();
        return maps;
      });
      const int64_t free_before = cuda::free_bytes(device);
      KeptWarning kept;
      if (trainer_for(dataset, options, machine.hardware, kept).replays_steps()) throw Error("it got a graph");
      if (cuda::free_bytes(device) < free_before - ballast_bytes / 2) throw Error("the graph's memory is lost");
      std::ignore = at::rand({1}, device).item<float>();
      check_dropout();
      return kept.warning;
    });
  };
  expect_refused("reads a value back", 1, [&] { std::ignore = at::ones({1}, device).item<float>(); });
  expect_refused("draws on the host", 1, [] { std::ignore = at::rand({1}); });
  // The memory trial and the two warm-ups come first.
  expect_refused("breaks the capture itself", 4, cuda::synchronize);
}

}  // namespace mri::testing
