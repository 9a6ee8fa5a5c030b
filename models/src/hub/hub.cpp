// The cache is laid out as huggingface_hub lays it out, so that each finds what the other downloaded.

#include "mri/models/pretrained.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/internal/environment.h"
#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "base/internal/sha256.h"
#include "models/src/hub/download.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view weights_name = "model.safetensors";

// Empty if the variables are not set.
fs::path path_from_environment(std::initializer_list<const char*> names) {
  return with_home_expanded(from_environment(names));
}

// Empty if nothing says where.
fs::path hub_home() {
  if (fs::path home = path_from_environment({"HF_HOME"}); !home.empty()) return home;
  return user_cache_folder().empty() ? fs::path() : user_cache_folder() / "huggingface";
}

fs::path hub_cache() {
  if (fs::path cache = path_from_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}); !cache.empty()) return cache;
  if (hub_home().empty()) throw Error("neither HF_HOME nor HOME is set");
  return hub_home() / "hub";
}

// `hf auth login` keeps it in a file.
std::string hub_token() {
  std::string token = from_environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  fs::path file = path_from_environment({"HF_TOKEN_PATH"});
  if (file.empty() && !hub_home().empty()) file = hub_home() / "token";
  // In a shared HF_HOME it is another user's, and public weights need none.
  if (token.empty() && access(file.c_str(), R_OK) == 0) token = read_file(file);
  return std::string(trimmed(token));
}

bool is_offline() {
  return find_name({"1", "on", "yes", "true"}, from_environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}))
      .has_value();
}

// What the hub itself says. The store that it sends us on to has tags of its own, which are no hashes of the file.
std::string hub_header(const Download& answer, const std::string& name) {
  auto hub = std::ranges::find_if(answer.responses, [](const HttpHeaders& headers) {
    return headers.contains("x_repo_commit") || headers.contains("x_linked_etag");
  });
  if (hub == answer.responses.end()) hub = answer.responses.begin();
  return hub != answer.responses.end() && hub->contains(name) ? hub->at(name) : "";
}

// A server's word becomes a file name only if it is a hash. Otherwise this is empty.
std::string as_hash(std::string value) {
  std::erase(value, '"');
  if (value.starts_with("W/")) value.erase(0, 2);
  const bool fits = value.size() >= 16 && value.size() <= 64;
  return fits && value.find_first_not_of("0123456789abcdef") == std::string::npos ? value : "";
}

std::string stated_hash(const Download& answer) {
  const std::string linked = as_hash(hub_header(answer, "x_linked_etag"));
  return linked.empty() ? as_hash(hub_header(answer, "etag")) : linked;
}

// The length that the header of a safetensors file calls for, as far as these first bytes tell. 0 if they are none.
uint64_t length_by_header(std::string_view start) {
  uint64_t header_size = 0;
  if (start.size() <= sizeof header_size) return sizeof header_size + 1;
  std::memcpy(&header_size, start.data(), sizeof header_size);
  if (header_size > 100'000'000) return 0;
  const uint64_t data_start = sizeof header_size + header_size;
  if (start.size() < data_start) return data_start;
  try {
    uint64_t end = 0;
    const auto header = nlohmann::json::parse(start.substr(sizeof header_size, header_size));
    for (const auto& [name, entry] : header.items()) {
      if (name != "__metadata__") end = std::max(end, entry.at("data_offsets").at(1).get<uint64_t>());
    }
    return data_start + end;
  } catch (const nlohmann::json::exception&) {
    return 0;
  }
}

// Empty if they are sound. The hub names a large file by its SHA-256.
std::string fault_of(std::string_view weights, const std::string& hash) {
  const uint64_t length = length_by_header(weights);
  // A proxy's login page must not be cached as weights.
  if (length == 0) return "is not a safetensors file";
  if (weights.size() < length) return fmt::format("has only {} of its {} bytes", weights.size(), length);
  if (hash.size() == 64 && sha256_of(weights).value_or(hash) != hash)
    return "does not have the SHA-256 that the hub states";
  return "";
}

Download download_sound(const std::string& url, Log& log) {
  const auto expected_size = [](const Download& answer) {
    const uint64_t own = length_by_header(answer.body);
    const double stated = std::clamp(parse_number(hub_header(answer, "x_linked_size")).value_or(0), 0.0, 1e18);
    return own == 0 ? 0 : std::max(own, static_cast<uint64_t>(stated));
  };
  for (bool last_try = false;; last_try = true) {
    Download answer = download(url, hub_token(), expected_size, log);
    const std::string fault = fault_of(answer.body, stated_hash(answer));
    if (fault.empty()) return answer;
    if (last_try) throw Error("what came " + fault);
    log.note(fmt::format("What came {}. Trying once more.", fault));
  }
}

fs::path store(const fs::path& folder, const Download& answer) {
  const auto or_own_hash = [&](const std::string& hash) {
    return hash.empty() ? fmt::format("{:016x}", hash_of(answer.body)) : hash;
  };
  const std::string commit = or_own_hash(as_hash(hub_header(answer, "x_repo_commit")));
  const fs::path blob = fs::path("blobs") / or_own_hash(stated_hash(answer));
  fs::path file = folder / "snapshots" / commit / weights_name;
  try {
    for (const fs::path& needed : {folder / "blobs", folder / "refs", file.parent_path()}) make_folder(needed);
    write_file(folder / blob, {answer.body});
    std::error_code failure;
    // A damaged file may be in its place.
    if (!fs::equivalent(file, folder / blob, failure)) fs::remove(file, failure);
    fs::create_symlink("../.." / blob, file, failure);
    // Some file systems have no links.
    if (!fs::exists(file)) write_file(file, {answer.body});
    write_file(folder / "refs" / "main", {commit});
  } catch (const Error& error) {
    throw Error(fmt::format("{} Set HF_HOME to a folder that has room, and that you can write to", error.what()));
  }
  return file;
}

fs::path folder_in_cache(const std::string& name) {
  const size_t slash = name.find('/');
  return hub_cache() / fmt::format("models--{}--{}", name.substr(0, slash), name.substr(slash + 1));
}

// Empty if there is none.
fs::path file_in_cache(const fs::path& folder) {
  if (!fs::exists(folder / "refs" / "main")) return {};
  const fs::path file = folder / "snapshots" / trimmed(read_file(folder / "refs" / "main")) / weights_name;
  return fs::exists(file) ? file : fs::path();
}

fs::path fetch(const std::string& name, Log& log) {
  const fs::path folder = folder_in_cache(name);
  std::string lack = fmt::format("they are not in {}", folder.string());
  if (fs::path file = file_in_cache(folder); !file.empty()) {
    const std::string fault = fault_of(read_file(file), as_hash(fs::canonical(file).filename()));
    if (fault.empty()) return file;
    lack = fmt::format("{} {}", file.string(), fault);
    log.warn(lack + ", so it is not used.");
  }
  if (is_offline()) throw Error(lack + ", and HF_HUB_OFFLINE is set");
  std::string endpoint = from_environment({"HF_ENDPOINT"});
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (endpoint.ends_with('/')) endpoint.pop_back();
  log.note(fmt::format("Downloading {} into {}", name, folder.string()));
  return store(folder, download_sound(fmt::format("{}/{}/resolve/main/{}", endpoint, name, weights_name), log));
}

}  // namespace

bool is_hub_name(const std::string& word) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-/").find(c) != std::string_view::npos;
  };
  return std::ranges::count(word, '/') == 1 && std::ranges::all_of(word, allowed) && !word.starts_with('.') &&
         !word.starts_with('/') && !word.ends_with('/');
}

bool is_in_hub_cache(const std::string& name) try {
  return !file_in_cache(folder_in_cache(name)).empty();
} catch (const Error&) {
  return false;
}

fs::path fetch_from_hub(const std::string& name, Log& log, std::string remedy) {
  try {
    return fetch(name, log);
  } catch (const Error& error) {
    // A kind of its own comes from the log, which is stopping the download.
    if (typeid(error) != typeid(Error)) throw;
    std::string_view reason = error.what();
    if (reason.ends_with('.')) reason.remove_suffix(1);
    if (remedy.empty()) {
      remedy = fmt::format(
          "Check the name, or download its {} on another machine and pass that file as --weights. --weights none "
          "starts "
          "from random weights.",
          weights_name);
    }
    throw Error(fmt::format("Cannot get the weights {} from Hugging Face: {}.\n{}", name, reason, remedy));
  }
}

}  // namespace mri
