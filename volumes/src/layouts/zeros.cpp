#include "volumes/src/layouts/zeros.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "volumes/internal/tables/cells.h"

namespace mri {

std::string ZeroRestorer::restore(const std::string& name, const std::function<bool(const std::string&)>& exists,
                                  RosterEntry& entry) {
  constexpr size_t most_digits = 16;
  if (!is_digits(name) || exists(name)) return name;
  std::vector<std::string> fits;
  for (std::string longer = "0" + name; longer.size() <= most_digits; longer = fmt::format("0{}", longer)) {
    if (exists(longer)) fits.push_back(longer);
  }
  if (fits.size() > 1) {
    entry.report(Problem::Kind::table,
                 fmt::format("could be {}. Write it with its leading zeros.", fmt::join(fits, " or ")));
  }
  if (fits.size() != 1) return name;
  if (restored_++ == 0) example_ = fmt::format("{} is read as {} ({})", name, fits[0], entry.where);
  return fits[0];
}

void ZeroRestorer::tell(Log& log) const {
  if (restored_ == 0) return;
  log.note(fmt::format("Leading zeros were missing in {} {}, and just one file fits each: {}.", restored_,
                       restored_ == 1 ? "cell" : "cells", example_));
}

bool is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

}  // namespace mri
