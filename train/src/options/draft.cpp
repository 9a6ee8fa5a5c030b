#include "train/src/options/draft.h"

#include <fmt/format.h>

#include <algorithm>

#include "mri/base/config.h"
#include "mri/train/config.h"

namespace mri {

Draft::Draft(FitOptions asked) : options(std::move(asked)) {
  FitOptions untouched;
  const Options own = all_of(describe(options)), defaults = all_of(describe(untouched));
  for (size_t place = 0; place < own.size(); ++place) {
    if (own[place].get() != defaults[place].get() || (options.given && options.given->names(own[place].name)))
      given_.insert(own[place].name);
  }
}

bool Draft::would_obey(FitOptions other) const {
  FitOptions now = options;
  const Options own = all_of(describe(now)), others = all_of(describe(other));
  return std::ranges::all_of(given_, [&](const std::string& name) {
    return option_named(own, name).get() == option_named(others, name).get();
  });
}

void Draft::choose(std::string_view why, const std::function<void(FitOptions&)>& change) {
  FitOptions earlier = options;
  change(options);
  const Options before = all_of(describe(earlier)), now = all_of(describe(options));
  std::string told;
  for (size_t place = 0; place < now.size(); ++place) {
    if (now[place].get() == before[place].get()) continue;
    if (is_open(now[place].name)) {
      told += fmt::format(" --{} {}", now[place].name, format_value(now[place].get()));
    } else {
      copy_value(before[place], now[place]);
    }
  }
  if (!told.empty()) note(fmt::format("Chose{}: {}", told, why));
}

}  // namespace mri
