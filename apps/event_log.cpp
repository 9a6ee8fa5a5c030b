#include "apps/event_log.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/internal/environment.h"
#include "mri/base/option.h"

namespace mri {
namespace {

constexpr const char* events_variable = "MRI_TRAIN_EVENTS";

// A watcher that has gone must not end the run.
void send(int descriptor, const nlohmann::json& event) {
  dprintf(descriptor, "%s\n", event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).c_str());
}

}  // namespace

bool is_watched_by_program() { return !from_environment({events_variable}).empty(); }

EventLog::EventLog() : descriptor_(0) {
  integer_option(events_variable, descriptor_, {1, 1 << 20}, "").set({from_environment({events_variable})});
}

void EventLog::note(std::string_view text) { send(descriptor_, {{"kind", "note"}, {"text", text}}); }
void EventLog::warn(std::string_view text) { send(descriptor_, {{"kind", "warning"}, {"text", text}}); }
void EventLog::error(std::string_view text) const { send(descriptor_, {{"kind", "error"}, {"text", text}}); }

void EventLog::progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) {
  send(descriptor_, {{"kind", "progress"}, {"text", activity}, {"done", done}, {"total", total}, {"unit", unit}});
}

}  // namespace mri
