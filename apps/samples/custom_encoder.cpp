// Our trainer with your own encoder, metric, loss and augmentation.

#include <mri/base/console_log.h>
#include <mri/batching/batch.h>
#include <mri/models/encoder.h>
#include <mri/train/fit.h>
#include <mri/train/predict.h>
#include <torch/nn/modules/conv.h>

#include <iostream>

struct TwoLayers : mri::Encoder {
  explicit TwoLayers(int channels)
      : first(register_module("first", torch::nn::Conv2d(torch::nn::Conv2dOptions(channels, 8, 5).stride(2)))),
        second(register_module("second", torch::nn::Conv2d(torch::nn::Conv2dOptions(8, 16, 3).stride(2)))) {}

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& /*owners*/) override {
    return second(first(slices).relu()).relu();
  }
  [[nodiscard]] int64_t width() const override { return 16; }

  torch::nn::Conv2d first, second;
};

int main(int argc, char** argv) try {
  if (argc != 3) throw mri::Error("Usage: sample_custom_encoder DATA RUN");
  mri::FitOptions options;
  options.prepare.size = 64;
  options.learning.epochs = 8;
  options.model.custom_encoder = [](int channels) { return std::make_shared<TwoLayers>(channels); };

  mri::Extensions own;
  own.metrics["accuracy"] = [](const at::Tensor& logits, const at::Tensor& labels) {
    return (((logits > 0) == labels).sum() / labels.isfinite().sum()).item<double>();
  };
  own.loss = [](const at::Tensor& logits, const mri::Batch& batch) {
    const at::Tensor smoothed = 0.05 + 0.9 * batch.labels.nan_to_num();
    return ((at::softplus(logits) - smoothed * logits) * batch.labels.isfinite()).sum();
  };
  own.augmentation = [](mri::Batch& batch) { batch.slices += 0.05 * at::randn_like(batch.slices); };

  mri::ConsoleLog log;
  mri::fit(argv[1], argv[2], options, log, own);
  mri::PredictOptions predicting;
  predicting.split = mri::Split::valid;
  predicting.custom_encoder = options.model.custom_encoder;
  std::cout << "AUC " << mri::score(mri::predict(argv[2], argv[1], predicting, log)).front().auc.value.value_or(NAN)
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
