#pragma once

#include <exception>
#include <streambuf>
#include <string>

#include "mri/base/option.h"

// Failures of the machine, as opposed to the input.

namespace mri {

/// Stands in for std::cout's buffer while it lives, and remembers why a write failed.
class CheckedOutput : public std::streambuf {
 public:
  CheckedOutput();
  ~CheckedOutput() override;
  CheckedOutput(const CheckedOutput&) = delete;
  CheckedOutput& operator=(const CheckedOutput&) = delete;

  /// Throws an Error unless all was written. A reader that has gone, as after `| head`, has had all that it wanted.
  void check();

 private:
  int overflow(int letter) override;
  std::streamsize xsputn(const char* text, std::streamsize count) override;
  int sync() override;

  std::streambuf* original_;
  int failure_ = 0;
};

/// What to tell the user. For a want of memory or threads, it names those of the command's `options` that help.
std::string explain(const std::exception& failure, const Options& options);

}  // namespace mri
