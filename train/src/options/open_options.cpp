#include "train/src/options/open_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "train/internal/options/options.h"

namespace mri {

OpenOptions::OpenOptions(FitOptions asked, Log& log) : log_(log) {
  FitOptions untouched;
  const Options defaults = all_of(describe(untouched));
  for (const Option& option : all_of(describe(asked))) {
    if (option.get() != option_named(defaults, option.name).get() || (asked.given && asked.given->names(option.name)))
      given_.insert(option.name);
  }
}

bool OpenOptions::both_obey(FitOptions one, FitOptions other) const {
  const Options own = all_of(describe(one)), others = all_of(describe(other));
  return std::ranges::all_of(given_, [&](const std::string& name) {
    return option_named(own, name).get() == option_named(others, name).get();
  });
}

void OpenOptions::choose(FitOptions& options, const Values& values, std::string_view why) const {
  const Options all = all_of(describe(options));
  std::string told;
  for (const auto& [name, value] : values) {
    if (!has(name)) continue;
    Option::Words words;
    std::istringstream text(value);
    for (std::string word; std::getline(text, word, ',');) words.push_back(word);
    option_named(all, name).set(words);
    told += fmt::format(" --{} {}", name, value);
  }
  if (!told.empty()) log_.note(fmt::format("Chose{}: {}", told, why));
}

}  // namespace mri
