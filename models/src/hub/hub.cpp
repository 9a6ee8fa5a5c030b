// The cache is laid out as huggingface_hub lays it out, so that each finds what the other downloaded.

#include "models/src/hub/hub.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/src/hub/download.h"
#include "mri/volumes/error.h"
#include "volumes/src/support/environment.h"
#include "volumes/src/support/files.h"
#include "volumes/src/support/hash.h"
#include "volumes/src/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view weights_name = "model.safetensors";

fs::path hub_cache() {
  if (fs::path cache = from_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}); !cache.empty()) return cache;
  if (const fs::path home = from_environment({"HF_HOME"}); !home.empty()) return home / "hub";
  if (user_cache_folder().empty()) throw Error("neither HF_HOME nor HOME is set");
  return user_cache_folder() / "huggingface" / "hub";
}

bool is_offline() {
  return find_name({"1", "on", "yes", "true"}, from_environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}))
      .has_value();
}

// A server's word becomes a file name only if it is a hash.
std::string hash_in(const Download& answer, std::initializer_list<const char*> headers) {
  for (const char* header : headers) {
    if (!answer.headers.contains(header)) continue;
    std::string value = answer.headers.at(header);
    std::erase(value, '"');
    if (value.starts_with("W/")) value.erase(0, 2);
    if (value.size() >= 16 && value.size() <= 64 && value.find_first_not_of("0123456789abcdef") == std::string::npos)
      return value;
  }
  return fmt::format("{:016x}", hash_of(answer.body));
}

fs::path store(const fs::path& folder, const Download& answer) {
  // A proxy's login page must not be cached as weights.
  if (answer.body.size() < 10 || answer.body[8] != '{') throw Error("what came is not a safetensors file");
  const std::string commit = hash_in(answer, {"x_repo_commit"});
  const fs::path blob = fs::path("blobs") / hash_in(answer, {"x_linked_etag", "etag"});
  fs::path file = folder / "snapshots" / commit / weights_name;
  for (const fs::path& needed : {folder / "blobs", folder / "refs", file.parent_path()}) make_folder(needed);
  write_file(folder / blob, {answer.body});
  std::error_code failure;
  fs::create_symlink("../.." / blob, file, failure);
  // Some file systems have no links.
  if (!fs::exists(file)) write_file(file, {answer.body});
  write_file(folder / "refs" / "main", {commit});
  return file;
}

fs::path fetch(const std::string& name, Log& log) {
  const size_t slash = name.find('/');
  const fs::path folder = hub_cache() / fmt::format("models--{}--{}", name.substr(0, slash), name.substr(slash + 1));
  if (fs::exists(folder / "refs" / "main")) {
    fs::path file = folder / "snapshots" / trimmed(read_file(folder / "refs" / "main")) / weights_name;
    if (fs::exists(file)) return file;
  }
  if (is_offline()) throw Error(fmt::format("they are not in {}, and HF_HUB_OFFLINE is set", folder.string()));
  std::string endpoint = from_environment({"HF_ENDPOINT"});
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (endpoint.ends_with('/')) endpoint.pop_back();
  log.note(fmt::format("Downloading {} into {}", name, folder.string()));
  return store(folder, download(fmt::format("{}/{}/resolve/main/{}", endpoint, name, weights_name),
                                from_environment({"HF_TOKEN"}), log));
}

}  // namespace

bool is_hub_name(const std::string& word) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-/").find(c) != std::string_view::npos;
  };
  return std::ranges::count(word, '/') == 1 && std::ranges::all_of(word, allowed) && !word.starts_with('.') &&
         !word.starts_with('/') && !word.ends_with('/');
}

fs::path fetch_from_hub(const std::string& name, Log& log) {
  try {
    return fetch(name, log);
  } catch (const Error& error) {
    // A kind of its own comes from the log, which is stopping the download.
    if (typeid(error) != typeid(Error)) throw;
    std::string_view reason = error.what();
    if (reason.ends_with('.')) reason.remove_suffix(1);
    throw Error(fmt::format(
        "Cannot get the weights {} from Hugging Face: {}.\nCheck the name, or download its {} on another machine and "
        "pass that file as --weights. --weights none starts from random weights.",
        name, reason, weights_name));
  }
}

}  // namespace mri
