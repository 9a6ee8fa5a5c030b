#include "mri/volumes/cache_usage.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace mri {
namespace {

std::string in_gb(int64_t bytes) { return fmt::format("{:.3f} GB", static_cast<double>(bytes) / 1e9); }

}  // namespace

std::string format_cache_usage(const CacheUsage& usage, bool pruned, bool as_json) {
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
  if (pruned) add("removed", usage.removed);
  return as_json ? json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n' : text;
}

}  // namespace mri
