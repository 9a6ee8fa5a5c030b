#pragma once

#include <functional>
#include <string_view>

#include "base/internal/zip.h"

namespace mri {

/// An element as it opens. Names are without their namespaces.
struct XmlElement {
  std::string_view name;
  const char** attributes;

  /// Empty if absent.
  [[nodiscard]] std::string_view operator[](std::string_view attribute) const;
};

struct XmlVisitor {
  std::function<void(const XmlElement&)> open;
  /// With the text since the last tag.
  std::function<void(std::string_view name, std::string_view text)> close = {};
};

/// Through Expat, piece by piece. Throws an Error that names `path`.
void parse_xml(ZippedFile& file, const std::filesystem::path& path, const XmlVisitor& visitor);

}  // namespace mri
