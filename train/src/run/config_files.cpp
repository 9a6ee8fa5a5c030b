#include "base/internal/files.h"
#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "train/src/run/migrations.h"

namespace mri {

std::set<std::string> apply_config_file(const std::filesystem::path& file, const Options& options,
                                        const Options& others) {
  const AppliedConfig applied = apply_config(read_file(file), file, options, others);
  migrate_config(options, applied.version.value_or(config_version));
  return applied.names;
}

FitOptions read_config(const std::filesystem::path& file) {
  FitOptions options;
  apply_config_file(file, all_of(describe(options, target_choices())));
  return options;
}

void write_config(const std::filesystem::path& file, const FitOptions& options) {
  write_file(file, {format_options(options, target_choices())});
}

}  // namespace mri
