// Lists the stacks of a DICOM folder, and scores one of them with a trained model.

#include <mri/base/console_log.h>
#include <mri/train/predict.h>
#include <mri/volumes/read.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("Usage: sample_score_dicom RUN FOLDER [description=*t2* ...]");
  for (const mri::StackInfo& stack : mri::list_stacks(argv[2]).stacks)
    std::cerr << "Found " << mri::describe(stack) << '\n';

  mri::PredictOptions options;
  options.data.select.assign(argv + 3, argv + argc);
  mri::ConsoleLog log;
  const mri::Predictions result = mri::predict(argv[1], argv[2], options, log);
  for (const std::string& caveat : result.caveats) log.warn(caveat);
  for (size_t label = 0; label < result.labels.size(); ++label) {
    const double probability = result.probabilities.front()[label];
    const bool positive = probability >= result.thresholds[label].value_or(0.5);
    std::cout << result.labels[label] << ' ' << probability << (positive ? " positive\n" : " negative\n");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
