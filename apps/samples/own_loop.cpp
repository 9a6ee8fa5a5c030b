// A training loop of your own, over our loader, model and AUC.

#include <mri/base/console_log.h>
#include <mri/batching/loader.h>
#include <mri/models/classifier.h>
#include <mri/train/auc.h>
#include <torch/optim/adamw.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("Usage: sample_own_loop DATA");
  mri::ConsoleLog log;
  mri::DatasetRequest request;
  request.prepare.size = 64;
  const mri::Dataset dataset = mri::open_dataset(argv[1], request, log);
  const mri::Manifest& manifest = dataset.manifest;

  mri::Loader train(dataset, mri::exams_in(manifest, mri::Split::train), {}, log);
  mri::Loader valid(dataset, mri::exams_in(manifest, mri::Split::valid), {.training = false}, log);
  mri::Classifier model({.encoder = "small"}, std::ssize(manifest.series), manifest.targets, 0);
  torch::optim::AdamW optimizer(model.parameters(), 3e-3);
  mri::AucMeter auc(std::ssize(valid.exams()), std::ssize(manifest.labels), at::kCPU);

  for (int epoch = 1; epoch <= 8; ++epoch) {
    model.train();
    while (const auto batch = train.next()) {
      // Empty slots and unknown labels are NaN.
      const at::Tensor known = batch->labels.isfinite().to(at::kFloat);
      optimizer.zero_grad();
      at::binary_cross_entropy_with_logits(model.forward(*batch), batch->labels.nan_to_num(), known).backward();
      optimizer.step();
    }
    const at::NoGradGuard no_grad;
    model.eval();
    auc.reset();
    while (const auto batch = valid.next()) {
      const int64_t used = std::ssize(batch->exams);
      auc.add(model.forward(*batch).slice(0, 0, used), batch->labels.slice(0, 0, used));
    }
    std::cout << "Epoch " << epoch << ": AUC " << auc.value().front().value_or(NAN) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
