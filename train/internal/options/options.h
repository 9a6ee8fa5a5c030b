#pragma once

#include <string>
#include <vector>

#include "mri/train/options.h"
#include "base/internal/option.h"

namespace mri {

std::vector<OptionGroup> describe(FitOptions& options);
std::vector<OptionGroup> describe(PredictOptions& options);
Options describe(ThresholdOptions& options);

/// What a weight file records, so that it alone is enough to predict.
Options describe_model_file(FitOptions& options);

/// Every option that is set, under its group's title.
std::string format_options(FitOptions options);
FitOptions read_options(const std::filesystem::path& file);

/// Gives each layout option that is still at its default the value that it has in `run`.
void inherit_layout(DataOptions& options, DataOptions run);

}  // namespace mri
