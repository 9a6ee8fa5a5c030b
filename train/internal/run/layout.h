#pragma once

// Where a run folder keeps what, and its record.

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "mri/train/fit.h"

namespace mri {

/// As predictions.csv, by a model of the covariates alone.
inline constexpr const char* covariates_table = "covariates-alone.csv";

/// Likewise, by the simple models that a report compares with.
inline constexpr const char* pixels_table = "baselines/ridge-on-pixels.csv";
inline constexpr const char* features_table = "baselines/ridge-on-features.csv";

/// The figures of the masks of a run that learns labels too.
inline constexpr const char* masks_table = "masks.csv";

/// A whole run of a ridge head alone, within a run that takes much longer.
inline constexpr const char* first_result_folder = "first-result";

/// From a run's config.toml.
FitOptions read_run_options(const std::filesystem::path& run);

/// For the data that these options name, with a reader for each of their outcomes.
DatasetRequest request_for(const FitOptions& options);

/// For a first look at the data: whole slices of a few pixels, in the same plane.
PrepareOptions probe_of(const PrepareOptions& options);

/// The folder of a model's weights, checkpoints and metrics: the run's own, or one for each fold.
std::filesystem::path model_folder(const std::filesystem::path& run, std::optional<int> fold);

/// Stands for the run's folder while one network of a blend trains. They count from 0.
std::filesystem::path network_folder(const std::filesystem::path& run, int member);

/// run.json.
struct RunRecord {
  std::filesystem::path data = {};                ///< empty if the volumes came from a program
  std::map<std::string, std::string> asked = {};  ///< the options before defaults were resolved
  std::optional<FitResult> result = {};           ///< once all models are trained; without `files`
  bool finished = false;
  std::string first_weights = {};                      ///< their hash, if a resumed run needs them again
  std::string seen_scans = "[]";                       ///< the ScanHistory of the first weights
  std::string model = {};                              ///< as format_description() gives it
  std::vector<std::optional<double>> thresholds = {};  ///< by label, for new exams
  bool of_first_release = false;  ///< which had other presets, and no columns for --by in its tables of masks
};

/// Nothing if the folder has none.
std::optional<RunRecord> read_record(const std::filesystem::path& run);
void write_record(const std::filesystem::path& run, const RunRecord& record);

/// The run folder that `path` is, or whose weight file or fold it is.
std::optional<std::filesystem::path> run_around(const std::filesystem::path& path);

/// Of a run folder or a weight file, as pages and DICOM objects call it.
std::string name_of_model(const std::filesystem::path& run);
/// The weight files that `run` predicts with: a file itself, a folder's best weights, or those of all its folds.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& run);

/// Throws unless `folder` is new or empty.
void check_new_folder(const std::filesystem::path& folder, std::string_view option);

}  // namespace mri
