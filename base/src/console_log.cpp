#include "mri/base/console_log.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

namespace mri {
namespace {

constexpr int64_t bar_width = 20;

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ConsoleLog::ConsoleLog() : terminal_(isatty(STDERR_FILENO) != 0) {}

ConsoleLog::~ConsoleLog() { clear_bar(); }

void ConsoleLog::note(std::string_view text) {
  clear_bar();
  std::cerr << fmt::format("{}\n", text);
}

void ConsoleLog::warn(std::string_view text) { note(fmt::format("warning: {}", text)); }

void ConsoleLog::progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) {
  using std::chrono_literals::operator""ms;
  const Clock::time_point now = Clock::now();
  if (activity != activity_ || done == 0) {
    activity_ = activity;
    done_at_start_ = done;
    started_ = last_shown_ = now;
  }
  if (done >= total) {
    clear_bar();
    return;
  }
  if (done <= done_at_start_ || now - last_shown_ < (terminal_ ? 100ms : 30'000ms)) return;
  last_shown_ = now;

  const double rate =
      static_cast<double>(done - done_at_start_) / std::chrono::duration<double>(now - started_).count();
  const int64_t left = std::llround(static_cast<double>(total - done) / rate);
  const std::string state =
      fmt::format("{}/{}, {:.1f} {}/s, {}:{:02} left", done, total, rate, unit, left / 60, left % 60);
  if (!terminal_) {
    note(fmt::format("{}: {}", activity, state));
    return;
  }
  const std::string line =
      fmt::format("{} [{:<{}}] {}", activity, std::string(bar_width * done / total, '='), bar_width, state);
  // A line that wrapped could not be redrawn.
  std::cerr << fmt::format("\r{}\033[K", line.substr(0, terminal_columns() - 1));
  bar_shown_ = true;
}

void ConsoleLog::clear_bar() {
  if (bar_shown_) std::cerr << "\r\033[K";
  bar_shown_ = false;
}

}  // namespace mri
