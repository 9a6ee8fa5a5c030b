#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/base/error.h"
#include "mri/volumes/cache_usage.h"

namespace mri {
namespace {

struct CacheSettings {
  std::filesystem::path folder;
  std::optional<double> prune_to_gb;
  bool json = false;
};

int run_cache(const CacheSettings& settings, Log& log, std::ostream& out) {
  std::optional<int64_t> most_bytes;
  if (settings.prune_to_gb) most_bytes = std::llround(*settings.prune_to_gb * 1e9);
  const CacheUsage usage = review_cache(settings.folder, most_bytes);
  out << format_cache_usage(usage, settings.prune_to_gb.has_value(), settings.json);
  if (usage.not_removable.files > 0) {
    throw Error(fmt::format("{} files in {} could not be removed. It is read-only, or they are another user's.",
                            usage.not_removable.files, usage.folder.string()));
  }
  if (most_bytes && usage.bytes() > *most_bytes)
    log.warn("The cache stays larger than --prune asks, since running jobs use the rest.");
  return 0;
}

const RegisterCommand cache_registered([] {
  const auto settings = std::make_shared<CacheSettings>();
  return Command{
      .name = "cache",
      .help = "Show what the cache of prepared stacks holds, and prune it",
      .arguments = {},
      .groups = {{"Options",
                  {real_option("prune", settings->prune_to_gb, {0, 1e6},
                               "Shrink it to so many GB, from what was used longest ago; running jobs keep theirs"),
                   path_option("cache", settings->folder, "DIR", "The cache; default: ~/.cache/mri-train"),
                   flag_option("json", settings->json, "Print JSON")}}},
      .run = [settings](Log& log, std::ostream& out) { return run_cache(*settings, log, out); },
      .takes_config = true};
});

}  // namespace
}  // namespace mri
