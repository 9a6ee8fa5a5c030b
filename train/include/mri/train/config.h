#pragma once

// Each option described once, for flags, config files and weight files.

#include <set>
#include <string>
#include <vector>

#include "mri/base/option.h"
#include "mri/train/options.h"

namespace mri {

/// The option that names the columns of one kind of target.
struct TargetOption {
  std::string name, placeholder, help;
  bool is_timed = false;  ///< it takes --times
};

/// What the registries hold. An empty list of encoders or aggregators takes any word.
struct Choices {
  std::vector<TargetOption> targets = {};
  std::vector<std::string> encoders = {};
  std::vector<std::string> aggregators = {};
};

inline const std::vector<std::string> preset_names = {"mrnet", "strong", "quick", "auto"};

/// The words of --weights that are never a path.
inline const std::vector<std::string> weights_keywords = {"auto", "none", "pretrained"};
/// As LearningOptions::ridge_encoder: the networks' own encoder, at their first weights.
inline constexpr const char* same_encoder = "same";

std::vector<OptionGroup> describe(FitOptions& options, const Choices& choices = {});
std::vector<OptionGroup> describe(PredictOptions& options);
Options describe(ThresholdOptions& options);
Options describe(MaskOptions& options);
Options describe_outcomes(DataOptions& options, const Choices& choices);

/// What a weight file records, so that it alone is enough to predict.
Options describe_model_file(FitOptions& options, const Choices& choices);

/// Every option that is set, under its group's title.
std::string format_options(FitOptions options, const Choices& choices);

/// Sets the options that a config file names, as --config does, and returns their names. A key of `others` is passed
/// over.
std::set<std::string> apply_config_file(const std::filesystem::path& file, const Options& options,
                                        const Options& others = {});
/// Such as a run's config.toml, for fit().
FitOptions read_config(const std::filesystem::path& file);
void write_config(const std::filesystem::path& file, const FitOptions& options);

}  // namespace mri
