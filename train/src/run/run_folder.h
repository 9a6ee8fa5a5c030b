#pragma once

#include <future>

#include "models/src/safetensors.h"
#include "mri/train/options.h"
#include "mri/train/predict.h"
#include "train/src/pass_figures.h"

namespace mri {

/// Writes a run's files. Weights go to disk on another thread, while the next epoch trains.
class RunFolder {
 public:
  /// Throws if `folder` holds anything.
  static void check_unused(const std::filesystem::path& folder);

  /// Claims the folder, and records the options and which exams went where.
  RunFolder(std::filesystem::path folder, const std::filesystem::path& data, FitOptions options,
            const Dataset& dataset);

  /// Saves the last weights. With `predictions` they are also the best. Rethrows an earlier save's failure.
  void save(Safetensors weights, std::optional<Predictions> predictions);
  /// Waits until all is saved, or throws why not.
  void wait();
  void add_metrics(const EpochFigures& figures);

  [[nodiscard]] std::vector<std::filesystem::path> files() const;

 private:
  std::filesystem::path folder_;
  std::vector<std::string> labels_;
  std::future<void> saving_;
};

/// The options with which the run in `folder` read `data`, if that is what it trained on.
std::optional<DataOptions> layout_used_for(const std::filesystem::path& folder, const std::filesystem::path& data);

}  // namespace mri
