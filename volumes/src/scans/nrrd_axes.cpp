#include "volumes/src/scans/nrrd_axes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "volumes/src/scans/vector3.h"

namespace mri::scans {
namespace {

// From text such as (1,0,0). Zero if that is not three numbers.
Vector3 parse_direction(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == '(' || letter == ','; }, ' ');
  std::istringstream numbers(text);
  Vector3 way{};
  return numbers >> way[0] >> way[1] >> way[2] ? way : Vector3{};
}

}  // namespace

std::string nrrd_header_for_itk(const TextHeader& header) {
  std::vector<std::string> directions = header.words("spacedirections");
  std::vector<std::string> sizes = header.words("sizes");
  std::vector<std::string> kinds = header.words("kinds");
  if (!header.is_nrrd || directions.size() != sizes.size()) return "";
  kinds.resize(sizes.size(), "domain");
  bool changed = false;
  for (size_t axis = 0; axis < kinds.size(); ++axis) {
    constexpr std::array taken_for_space{"domain", "space", "time", "none", "???"};
    if (directions[axis] != "none" || std::ranges::count(taken_for_space, kinds[axis]) == 0) continue;
    kinds[axis] = "list";
    changed = true;
  }
  if (sizes.size() == 2) {
    const Vector3 normal = cross(parse_direction(directions[0]), parse_direction(directions[1]));
    if (!(length(normal) > 0)) return "";
    directions.push_back(fmt::format("({})", fmt::join(unit(normal), ",")));
    sizes.emplace_back("1");
    kinds.emplace_back("domain");
    changed = true;
  }
  if (!changed) return "";

  std::string text = fmt::format("NRRD0005\ndimension: {}\nsizes: {}\nkinds: {}\n", sizes.size(), fmt::join(sizes, " "),
                                 fmt::join(kinds, " "));
  for (const char* name : {"type", "endian", "encoding", "byte skip", "space", "space dimension", "space origin"}) {
    std::string key = name;
    std::erase(key, ' ');
    if (header.fields.contains(key)) text += fmt::format("{}: {}\n", name, header.fields.at(key));
  }
  const int64_t skipped = std::llround(header.number("lineskip", 0)) + (header.data_start > 0 ? header.lines : 0);
  return text + fmt::format("space directions: {}\nline skip: {}\ndata file: {}\n", fmt::join(directions, " "), skipped,
                            absolute(header.data_file).string());
}

}  // namespace mri::scans
