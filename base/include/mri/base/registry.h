#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "mri/base/error.h"

namespace mri {

/// Entries with a `name`, in the order in which they came. All must be added before threads read them.
template <class Entry>
class Registry {
 public:
  /// `what` is for messages, such as "encoder".
  explicit Registry(std::string what, const std::vector<std::vector<Entry>>& families = {}) : what_(std::move(what)) {
    for (const std::vector<Entry>& family : families) {
      for (const Entry& entry : family) add(entry);
    }
  }

  /// Returns true, so that a constant at namespace scope can make the call.
  bool add(Entry entry) {
    if (find(entry.name) != nullptr) throw Error("There is more than one " + what_ + " called " + entry.name + ".");
    entries_.push_back(std::move(entry));
    return true;
  }

  [[nodiscard]] const Entry* find(const std::string& name) const {
    const auto found = std::ranges::find(entries_, name, &Entry::name);
    return found == entries_.end() ? nullptr : &*found;
  }

  [[nodiscard]] const Entry& at(const std::string& name) const {
    if (const Entry* entry = find(name)) return *entry;
    throw Error("This program has no " + what_ + " \"" + name + "\". A newer mri-train may have it.");
  }

  [[nodiscard]] const std::deque<Entry>& all() const { return entries_; }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names(entries_.size());
    std::ranges::transform(entries_, names.begin(), &Entry::name);
    return names;
  }

 private:
  std::string what_;
  std::deque<Entry> entries_;
};

}  // namespace mri
