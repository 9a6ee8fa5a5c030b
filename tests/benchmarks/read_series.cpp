// For reading.py. `read_series THREADS FOLDER...` lists and reads each folder, and prints the seconds that took and the
// sum of a sample of the voxels.

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>

#include "mri/volumes/read.h"

int main(int argc, char** argv) {
  if (argc < 3) return 1;
  std::atomic<int> next = 2;
  std::atomic<int64_t> sum = 0;
  const auto work = [&] {
    for (int i = next++; i < argc; i = next++) {
      const mri::Volume volume = mri::read_volume(argv[i]);
      const auto& voxels = std::get<std::vector<uint16_t>>(volume.voxels);
      for (size_t at = 0; at < voxels.size(); at += 10007) sum += voxels[at];
    }
  };
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::future<void>> workers(std::stoi(argv[1]));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << ' ' << sum << '\n';
}
