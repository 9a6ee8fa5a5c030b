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
  int epochs_run = 0;  ///< 0 for a ridge head
  int kept_epoch = 0;  ///< the best one, or with Keep::last the last
};

/// One way to get from exams to scores that a run tried.
struct CandidateResult {
  std::string name;  ///< "network", "ridge", or a registered one
  double seconds = 0;
  /// On exams that it did not learn from: the mean over targets of the AUC, the Dice, or an outcome's metric on a like
  /// scale. In a blend and for a ridge head, those are training exams.
  std::optional<double> score = {};
  double weight = 1;  ///< its share of the blend, as a mean over targets
};

struct FitResult {
  std::vector<ModelResult> models;  ///< one, or one for each fold
  std::vector<std::string> labels;
  std::vector<std::string> metrics;                ///< by label, what its score is called, such as "AUC"
  std::vector<std::optional<double>> scores = {};  ///< by label, over the exams of predictions.csv
  std::vector<std::string> caveats = {};           ///< why those may be too good
  std::vector<CandidateResult> candidates = {};    ///< over all folds
  std::vector<std::filesystem::path> files = {};
  bool chose_epoch = false;  ///< whether the validation exams chose the kept epoch
  int test_exams = 0;        ///< which predict() with Split::test scores fairly
};

/// Extensions::should_stop ended a run, which FitOptions::resume takes up again.
class Stopped : public Error {
 public:
  using Error::Error;
};

/// Trains on `data` and writes the run folder `out`, which must be new or empty unless the run resumes. Under mpirun or
/// srun every process calls it; the first writes, and the others get an empty result.
FitResult fit(const std::filesystem::path& data, const std::filesystem::path& out, const FitOptions& options, Log& log,
              const Extensions& extensions = {});

/// Likewise for volumes that come from elsewhere, as make_dataset() takes them.
FitResult fit(const Manifest& manifest, const VolumeSource& source, const std::filesystem::path& out,
              const FitOptions& options, Log& log, const Extensions& extensions = {});

/// Times each stage of a few dozen training steps, and returns a table with advice. Writes nothing but the cache.
std::string profile(const std::filesystem::path& data, const FitOptions& options, Log& log);

/// Writes a finished run's report.html, plots and tables again, and returns the page's path.
std::filesystem::path write_report(const std::filesystem::path& run, Log& log);

/// Tells glibc to keep freed memory for the next step, which makes large batches much faster on a CPU. It changes the
/// whole process's allocator, so the library never calls it by itself.
void keep_freed_memory();

}  // namespace mri
