#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/base/error.h"
#include "mri/base/log.h"
#include "mri/train/extensions.h"
#include "mri/train/options.h"
#include "mri/volumes/dataset.h"

namespace mri {

struct ModelResult {
  int fold = 0;
  int epochs_run = 0;
  int kept_epoch = 0;  ///< the best one, or with Keep::last the last
};

struct FitResult {
  std::vector<ModelResult> models;  ///< one, or one for each fold
  std::string metric;               ///< "AUC" or "Dice"; the first of `metrics`
  std::vector<std::string> labels;
  std::vector<std::optional<double>> scores;  ///< by label, over the exams of predictions.csv
  std::vector<std::string> caveats;           ///< why those may be too good
  std::vector<std::filesystem::path> files;
  bool chose_epoch = false;               ///< whether the validation exams chose the kept epoch
  int test_exams = 0;                     ///< which predict() with Split::test scores fairly
  std::vector<std::string> metrics = {};  ///< by label, what its score is called
};

/// Extensions::should_stop ended a run, which FitOptions::resume takes up again.
class Stopped : public Error {
 public:
  using Error::Error;
};

/// Trains on `data` and writes the run folder `out`, which must be new or empty unless the run resumes. Under mpirun or
/// srun every process calls it; the first writes, and the others get an empty result.
FitResult fit(const std::filesystem::path& data, const std::filesystem::path& out, FitOptions options, Log& log,
              const Extensions& extensions = {});

/// Likewise for volumes that come from elsewhere, as make_dataset() takes them.
FitResult fit(const Manifest& manifest, const VolumeSource& source, const std::filesystem::path& out,
              FitOptions options, Log& log, const Extensions& extensions = {});

/// Writes a finished run's report.html, plots and tables again, and returns the page's path.
std::filesystem::path write_report(const std::filesystem::path& run, Log& log);

/// Tells glibc to keep freed memory for the next step, which makes large batches much faster on a CPU. It changes the
/// whole process's allocator, so the library never calls it by itself.
void keep_freed_memory();

}  // namespace mri
