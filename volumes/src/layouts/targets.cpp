#include "volumes/internal/layouts/targets.h"

#include <fmt/format.h>

#include <algorithm>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/labels.h"

namespace mri {
namespace {

void refuse_double_meanings(const DataOptions& options) {
  for (const std::string& word : options.unknown) {
    if (is_listed(word, options.positive) || is_listed(word, options.negative))
      throw Error(fmt::format("--unknown names {}, and so does --positive or --negative.", shown(word)));
  }
}

}  // namespace

std::vector<std::string> labels_of(const std::vector<Target>& targets) {
  std::vector<std::string> labels;
  for (const Target& target : targets) {
    if (target.classes.empty()) labels.push_back(target.name);
    for (const std::string& name : target.classes) labels.push_back(fmt::format("{}_{}", target.name, name));
  }
  return labels;
}

std::vector<Target> declared_targets(const DataOptions& options) {
  refuse_double_meanings(options);
  if (options.segment) return {};
  std::vector<std::string> names = options.labels;
  for (const std::string& name : options.ordinal) {
    if (!find_name(names, name)) names.push_back(name);
  }
  if (names.empty() && !options.classes.empty()) throw Error("--classes needs --task or --ordinal to name its labels.");
  std::vector<std::string> shared;
  std::vector<std::vector<std::string>> own(names.size());
  std::vector<std::string>* current = &shared;
  for (std::string_view word : options.classes) {
    for (size_t label = 0; label < own.size(); ++label) {
      const size_t length = names[label].size();
      if (name_key(word.substr(0, length + 1)) != name_key(names[label] + ":")) continue;
      current = &own[label];
      word.remove_prefix(length + 1);
      break;
    }
    if (std::ranges::count(*current, class_name(word), class_name) > 0)
      throw Error(fmt::format("--classes names {} twice.", shown(word)));
    current->emplace_back(trimmed(word));
  }
  std::vector<Target> targets;
  for (size_t label = 0; label < own.size(); ++label) {
    const bool ordered = find_name(options.ordinal, names[label]).has_value();
    // Beside grades, words that name no label are their order.
    const bool shares = own[label].empty() && (ordered || options.ordinal.empty());
    const Target& target = targets.emplace_back(names[label], shares ? shared : own[label], ordered);
    if (target.classes.size() == 1 || target.classes.size() > most_classes)
      throw Error(fmt::format("--classes must give label {} from 2 to {} classes.", shown(target.name), most_classes));
  }
  return targets;
}

void declare_targets(const std::vector<Target>& targets, DataOptions& options) {
  options.labels.clear();
  options.classes.clear();
  options.ordinal.clear();
  for (const Target& target : targets) {
    options.labels.push_back(target.name);
    if (target.ordered) options.ordinal.push_back(target.name);
    for (const std::string& name : target.classes) options.classes.push_back(target.name + ":" + name);
  }
}

bool is_grade(const std::vector<Target>& targets, size_t label) {
  size_t end = 0;
  for (const Target& target : targets) {
    end += std::max<size_t>(1, target.classes.size());
    if (label < end) return target.ordered;
  }
  return false;
}

}  // namespace mri
