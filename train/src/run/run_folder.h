#pragma once

#include <memory>

#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// A run folder as a whole: who may write it, what it was asked, and which exams it used.
class RunFolder {
 public:
  /// Throws if the folder holds anything, unless `asked` says to resume. Then it refuses options that differ. Only an
  /// object that `writes` changes the folder.
  RunFolder(std::filesystem::path folder, const FitOptions& asked, bool writes, Log& log);

  [[nodiscard]] bool resumes() const { return resumes_; }
  /// Those asked for, or on resuming what the run resolved them to.
  [[nodiscard]] const FitOptions& options() const { return options_; }
  /// The model that the run has begun with, if it has.
  [[nodiscard]] const std::optional<ModelDescription>& model() const { return model_; }
  /// Throws if the run has used other exams.
  void check_data(Dataset& dataset) const;
  /// Throws if the run began with other weights under that name.
  void check_first_weights(const std::string& name, uint64_t hash);
  /// The scans that made the first weights. They are recorded, since a resumed run may not have that file.
  [[nodiscard]] ScanHistory first_weights_history() const;
  void set_first_weights_history(const ScanHistory& history);
  /// The result, if nothing is left to do.
  [[nodiscard]] std::optional<FitResult> finished(const FitOptions& options) const;

  /// Makes the folder and locks it.
  void claim();
  /// Claims the folder, and records the resolved options and which exams went where.
  void begin(const std::filesystem::path& data, const FitOptions& options, const ModelDescription& model,
             const Dataset& dataset);
  /// Gathers the folds' metrics so far into the run's own file.
  void gather_metrics(const std::vector<int>& folds) const;
  /// Records `result` with the scores of the run's tables.
  void record_result(FitResult result, const FitOptions& options);
  FitResult finish();

 private:
  void lock();
  void check_unused() const;

  std::filesystem::path folder_;
  bool writes_;
  Log& log_;
  FitOptions options_;
  std::optional<ModelDescription> model_;
  RunRecord record_;
  bool resumes_ = false;
  std::shared_ptr<std::FILE> lock_;
};

}  // namespace mri
