#pragma once

#include <fmt/format.h>

#include <iostream>

#include "mri/base/error.h"
#include "mri/base/log.h"

namespace mri::testing {

/// A run warns and goes on when one of its fast paths is wrong. Here that is a failure.
struct StrictLog : Log {
  void warn(std::string_view text) override { throw Error(std::string(text)); }
};

/// Runs checks, and prints a line for each. One that throws has failed.
struct CheckList {
  void check(const std::string& name, const std::function<std::string()>& body) {
    try {
      std::cout << fmt::format("ok      {}: {}\n", name, body()) << std::flush;
      ++passed;
    } catch (const std::exception& error) {
      std::cout << fmt::format("FAILED  {}: {}\n", name, error.what()) << std::flush;
      failed.push_back(name);
    }
  }

  int passed = 0;
  std::vector<std::string> failed;
};

}  // namespace mri::testing
