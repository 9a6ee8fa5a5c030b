#include "apps/failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iostream>
#include <system_error>

#include "mri/base/error.h"

namespace mri {
namespace {

std::string lower_some_of(std::initializer_list<std::string_view> names, const Options& options) {
  std::vector<std::string> flags;
  for (const std::string_view name : names) {
    if (std::ranges::count(options, name, &Option::name) > 0) flags.push_back(fmt::format("--{}", name));
  }
  return flags.empty() ? "Raise" : fmt::format("Lower {}, or raise", fmt::join(flags, " or "));
}

}  // namespace

CheckedOutput::CheckedOutput() : original_(std::cout.rdbuf(this)) {}

CheckedOutput::~CheckedOutput() { std::cout.rdbuf(original_); }

int CheckedOutput::overflow(int letter) {
  const auto one = static_cast<char>(letter);
  return letter == EOF || xsputn(&one, 1) == 1 ? 0 : EOF;
}

std::streamsize CheckedOutput::xsputn(const char* text, std::streamsize count) {
  const std::streamsize written = original_->sputn(text, count);
  if (written < count && failure_ == 0) failure_ = errno;
  return written;
}

int CheckedOutput::sync() {
  if (original_->pubsync() != 0 && failure_ == 0) failure_ = errno;
  return failure_ == 0 ? 0 : -1;
}

void CheckedOutput::check() {
  if (sync() == 0 || failure_ == EPIPE) return;
  throw Error(fmt::format("Cannot write the results to standard output, so they are cut short: {}.",
                          std::generic_category().message(failure_)));
}

std::string explain(const std::exception& failure, const Options& options) {
  const auto* system = dynamic_cast<const std::system_error*>(&failure);
  // libtorch's allocator and oneDNN have no type of their own for this, and oneDNN says only which of its calls failed.
  constexpr std::array signs = {"DefaultCPUAllocator", "could not create a primitive", "could not execute a primitive",
                                "could not create a memory object"};
  const std::string_view whole = failure.what();
  const std::string_view said = whole.substr(0, whole.find('\n'));
  const bool from_torch =
      std::ranges::any_of(signs, [&](const char* sign) { return said.find(sign) != std::string_view::npos; });
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr || from_torch ||
      (system != nullptr && system->code() == std::errc::not_enough_memory)) {
    return fmt::format("Out of memory{}. {} the job's limit on memory.", from_torch ? fmt::format(" ({})", said) : "",
                       lower_some_of({"batch-size", "slice-budget", "size", "threads"}, options));
  }
  if (system != nullptr && system->code() == std::errc::resource_unavailable_try_again) {
    return fmt::format(
        "Cannot start another thread. {} the job's limits on processes and memory (ulimit -u, ulimit -v).",
        lower_some_of({"threads", "workers"}, options));
  }
  return failure.what();
}

}  // namespace mri
