// A long call runs on a thread of its own, and the caller's thread collects what it says. So no thread of ours ever
// needs the interpreter, and Ctrl-C is answered at once.

#include <mutex>

#include "python/src/binding.h"

namespace mri {
namespace {

// No Error, which a reader would take for the fault of one exam.
struct Cancelled : std::exception {};

class Channel : public Log {
 public:
  void note(std::string_view text) override { say(false, text); }
  void warn(std::string_view text) override { say(true, text); }
  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view /*unit*/) override {
    const auto lock = lock_unless_cancelled();
    progress_ = {std::string(activity), done, total};
  }

  void cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
  }

  nb::tuple collect() {
    std::unique_lock lock(mutex_);
    const auto messages = std::exchange(messages_, {});
    const auto progress = progress_;
    lock.unlock();
    nb::list said;
    for (const auto& [is_warning, text] : messages) said.append(nb::make_tuple(is_warning, text_of(text)));
    return nb::make_tuple(said, progress);
  }

 private:
  void say(bool is_warning, std::string_view text) {
    const auto lock = lock_unless_cancelled();
    messages_.emplace_back(is_warning, text);
  }

  std::unique_lock<std::mutex> lock_unless_cancelled() {
    std::unique_lock lock(mutex_);
    if (cancelled_) throw Cancelled();
    return lock;
  }

  std::mutex mutex_;
  bool cancelled_ = false;
  std::vector<std::pair<bool, std::string>> messages_;
  std::tuple<std::string, int64_t, int64_t> progress_;
};

}  // namespace

void bind_channel(nb::module_& module) {
  const nb::class_<Log> log(module, "Log");
  nb::class_<Channel, Log>(module, "Channel")
      .def(nb::init<>())
      .def("cancel", &Channel::cancel)
      .def("collect", &Channel::collect);
}

}  // namespace mri
