#pragma once

// All that depends on the version of something stored. Each turns what an earlier release wrote into what today's would
// have written, so that no other code asks for a version.

#include <nlohmann/json.hpp>

#include "base/internal/safetensors.h"
#include "mri/base/option.h"
#include "train/internal/run/layout.h"

namespace mri {

/// Of the folder as a whole, its checkpoints and metrics.
inline constexpr int run_version = 1;
inline constexpr int weights_version = 3;

/// Throws unless it is from 1 to `newest`.
void check_version(const std::filesystem::path& file, const std::string& version, int newest = run_version);

/// For options that a config of that version has set.
void migrate_config(const Options& options, int version);

/// Of one model in a weight file. Metadata that no run wrote stays as it is.
void migrate_metadata(Metadata& metadata, const std::filesystem::path& file);
/// Of a model's weights, or of any part of them that has its head.
void migrate_tensors(StoredTensors& tensors);

/// run.json, whose run has these options.
void migrate_record(nlohmann::ordered_json& record, const std::filesystem::path& run);
/// So that the command that began a stored run resumes it, whatever the defaults and presets are today.
void migrate_command(const std::filesystem::path& run, FitOptions& asked, RunRecord& record);

/// report.json.
void migrate_exhibits(nlohmann::json& exhibits, const std::filesystem::path& file);

}  // namespace mri
