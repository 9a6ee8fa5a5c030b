#pragma once

#include <string>
#include <string_view>

namespace mri::scans {

/// Both parts, end to end, as one member.
std::string gzip(std::string_view header, std::string_view data);

}  // namespace mri::scans
