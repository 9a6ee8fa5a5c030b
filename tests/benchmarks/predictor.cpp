// Times a Predictor on volumes in memory against a call of predict() for each scan.
//
//   predictor_benchmark RUN CACHE SCAN...      CACHE is a new folder

#include "mri/train/predictor.h"

#include <chrono>
#include <iostream>

#include "mri/train/fit.h"
#include "mri/train/predict.h"
#include "mri/volumes/read.h"

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("Usage: predictor_benchmark RUN CACHE SCAN...");
  mri::keep_freed_memory();
  const std::vector<std::string> scans(argv + 3, argv + argc);
  std::vector<mri::Volume> volumes;
  volumes.reserve(scans.size());
  for (const std::string& scan : scans) volumes.push_back(mri::read_volume(scan));
  mri::PredictOptions options;
  options.runtime.cache = argv[2];
  mri::Log quiet;

  const auto milliseconds_a_volume = [&](const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    return time.count() / static_cast<double>(scans.size());
  };
  const double loaded_once = milliseconds_a_volume([&] {
    mri::Predictor predictor(argv[1], options, quiet);
    for (const mri::Volume& volume : volumes) predictor.predict(volume);
  });
  const double each = milliseconds_a_volume([&] {
    for (const std::string& scan : scans) mri::predict(argv[1], scan, options, quiet);
  });
  std::cout << loaded_once << ' ' << each << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
