#pragma once

#include <stdexcept>

namespace mri {

/// Bad input, or a request that cannot be met. The message is written for the user and names the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace mri
