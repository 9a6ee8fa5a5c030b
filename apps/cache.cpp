#include <fmt/format.h>

#include <cmath>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "apps/command.h"
#include "mri/base/error.h"
#include "volumes/internal/cache/prune.h"

namespace mri {
namespace {

struct CacheSettings {
  std::filesystem::path folder;
  std::optional<double> prune_to_gb;
  bool json = false;
};

std::string in_gb(int64_t bytes) { return fmt::format("{:.3f} GB", static_cast<double>(bytes) / 1e9); }

void print(const CacheUsage& usage, const CacheSettings& settings) {
  nlohmann::ordered_json json{{"folder", usage.folder.string()}, {"bytes", usage.bytes()}, {"jobs", usage.jobs}};
  std::string text =
      fmt::format("{}: {}, with {} running job(s)\n", usage.folder.string(), in_gb(usage.bytes()), usage.jobs);
  const auto add = [&](const char* name, const CacheShare& share) {
    json[name] = {{"files", share.files}, {"bytes", share.bytes}};
    text += fmt::format("  {:<9}{:>9} files {:>13}\n", name, share.files, in_gb(share.bytes));
  };
  add("stacks", usage.stacks);
  add("masks", usage.masks);
  add("features", usage.features);
  add("in_use", usage.in_use);
  if (settings.prune_to_gb) add("removed", usage.removed);
  std::cout << (settings.json ? json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n' : text);
}

int run_cache(const CacheSettings& settings, Log& log) {
  std::optional<int64_t> most_bytes;
  if (settings.prune_to_gb) most_bytes = std::llround(*settings.prune_to_gb * 1e9);
  const CacheUsage usage = review_cache(settings.folder, most_bytes);
  print(usage, settings);
  if (usage.not_removable.files > 0) {
    throw Error(fmt::format("{} files in {} could not be removed. It is read-only, or they are another user's.",
                            usage.not_removable.files, usage.folder.string()));
  }
  if (most_bytes && usage.bytes() > *most_bytes)
    log.warn("The cache stays larger than --prune asks, since running jobs use the rest.");
  return 0;
}

const RegisterCommand registered([] {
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
      .run = [settings](Log& log) { return run_cache(*settings, log); },
      .takes_config = true};
});

}  // namespace
}  // namespace mri
