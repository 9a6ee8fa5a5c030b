#pragma once

#include <map>
#include <string>

#include "mri/volumes/log.h"

namespace mri {

struct Download {
  std::string body;
  /// By name_key(). Of a name that several responses on the way have, the first counts.
  std::map<std::string, std::string> headers;
};

/// Follows redirects, and shows progress. `token` goes to the first host only. Throws an Error that gives the reason.
Download download(const std::string& url, const std::string& token, Log& log);

}  // namespace mri
