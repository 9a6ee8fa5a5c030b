#pragma once

#include <cstdint>
#include <string_view>

namespace mri {

/// XXH3, which gives the same on every machine. Pass an earlier result as `seed` to hash several things.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

}  // namespace mri
