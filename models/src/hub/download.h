#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "mri/base/log.h"

namespace mri {

/// By name_key().
using HttpHeaders = std::map<std::string, std::string>;

struct Download {
  std::string body;
  std::vector<HttpHeaders> responses;  ///< one for each redirect, and the last
};

/// Follows redirects, and shows progress. `token` goes to the first host only. Where the connection breaks, the server
/// is busy, or the body is shorter than `expected_size` says, it goes on from where it was, a few times. Throws an
/// Error that gives the reason.
Download download(const std::string& url, const std::string& token,
                  const std::function<uint64_t(const Download&)>& expected_size, Log& log);

}  // namespace mri
