// Loads a model once, and scores volumes from memory as they come. It writes no file.

#include <mri/base/console_log.h>
#include <mri/train/predictor.h>
#include <mri/volumes/read.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("Usage: sample_score_volumes RUN SCAN...");
  mri::ConsoleLog log;
  mri::Predictor predictor(argv[1], {}, log);
  for (int scan = 2; scan < argc; ++scan) {
    // A viewer or a server would fill the Volume itself.
    const mri::Volume volume = mri::read_volume(argv[scan]);
    const mri::Predictions scores = predictor.predict(volume).scores;
    std::cout << argv[scan];
    for (size_t label = 0; label < scores.labels.size(); ++label)
      std::cout << ' ' << scores.labels[label] << ' ' << scores.probabilities.front()[label];
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
