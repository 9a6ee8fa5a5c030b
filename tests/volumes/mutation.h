#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/internal/random.h"

namespace mri::testing {

/// Fuzzing finds little without the sanitizers, so an ordinary build only checks that the harness still works.
#ifdef __SANITIZE_ADDRESS__
inline constexpr uint64_t mutation_rounds = 20'000;
#else
inline constexpr uint64_t mutation_rounds = 300;
#endif

/// `bytes` with a few overwritten, inserted, deleted or repeated. Half of the new ones come from `telling`.
inline std::string mutated(std::string bytes, std::string_view telling, Random& random) {
  for (int64_t edits = 1 + random.below(6); edits > 0 && !bytes.empty(); --edits) {
    const auto at = static_cast<size_t>(random.below(std::ssize(bytes)));
    const char fresh =
        random.below(2) == 0 ? telling[random.below(std::ssize(telling))] : static_cast<char>(random.bits());
    switch (random.below(5)) {
      case 0:
        bytes.insert(at, 1, fresh);
        break;
      case 1:
        bytes.erase(at, 1 + random.below(8));
        break;
      case 2:
        bytes.insert(at, bytes.substr(random.below(std::ssize(bytes)), random.below(24)));
        break;
      default:
        bytes[at] = fresh;
    }
  }
  return bytes;
}

/// Removes the old file first, since ext4 waits for the disk whenever one is overwritten.
inline void replace_file(const std::filesystem::path& file, std::string_view bytes) {
  remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
}

}  // namespace mri::testing
