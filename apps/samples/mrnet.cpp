// Trains one model on all planes and labels of an MRNet download, as it comes.

#include <mri/base/console_log.h>
#include <mri/train/fit.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw mri::Error("Usage: sample_mrnet MRNet-v1.0 RUN [EPOCHS [SIZE]]");
  mri::keep_freed_memory();
  mri::FitOptions options;
  mri::apply_preset("strong", options);
  if (argc > 3) options.learning.epochs = std::stoi(argv[3]);
  if (argc > 4) options.prepare.size = std::stoi(argv[4]);
  options.resume = true;

  mri::ConsoleLog log;
  const mri::FitResult result = mri::fit(argv[1], argv[2], options, log);
  for (size_t label = 0; label < result.labels.size(); ++label) {
    if (result.scores[label]) std::cout << result.labels[label] << ": AUC " << *result.scores[label] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
