#include "volumes/src/scans/units.h"

#include <fmt/format.h>

#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/vector3.h"

namespace mri::scans {
namespace {

struct LengthUnit {
  std::string_view name;
  double millimetres;
  std::string_view spellings;  // in the singular, each between spaces
};

// Micro is the sign or the Greek letter in UTF-8, or the sign in Latin-1.
constexpr std::array<LengthUnit, 7> length_units{{
    {"millimetres", 1, "  ? ??? unknown none mm millimeter millimetre "},
    {"micrometres", 1e-3, " um \xC2\xB5m \xCE\xBCm \xB5m micron micrometer micrometre "},
    {"nanometres", 1e-6, " nm nanometer nanometre "},
    {"centimetres", 10, " cm centimeter centimetre "},
    {"metres", 1e3, " m meter metre "},
    {"inches", 25.4, " in inch inche "},
    {"pixels", 1, " px pixel voxel "},
}};

const LengthUnit& unit_called(const std::string& word, const std::filesystem::path& file) {
  std::string singular = lower_case(word);
  if (singular.size() > 3 && singular.ends_with('s')) singular.pop_back();
  const std::string spaced = fmt::format(" {} ", singular);
  for (const LengthUnit& known : length_units) {
    if (known.spellings.find(spaced) != std::string_view::npos) return known;
  }
  refuse(file, fmt::format("gives its lengths in the unit {:?}, which is none of nm, um, mm, cm and m. Save it with "
                           "millimetres.",
                           word));
}

}  // namespace

void convert_lengths(StackInfo& stack, const std::array<std::string, 3>& units, UnitsOf measured) {
  const std::filesystem::path& file = stack.files.front();
  Affine& affine = stack.grid.affine;
  std::string_view converted;
  for (int index = 0; index < 3; ++index) {
    const LengthUnit& own = unit_called(units.at(index), file);
    if (own.name == "pixels") stack.grid.has_spacing = false;
    if (own.millimetres == 1) continue;
    converted = own.name;
    for (int other = 0; other < (measured == UnitsOf::space ? 4 : 3); ++other)
      (measured == UnitsOf::space ? affine[index][other] : affine[other][index]) *= own.millimetres;
  }
  if (converted.empty()) return;
  if (!is_usable(affine)) refuse_damaged(file, fmt::format("its lengths cannot be meant as {}", converted));
  stack.warnings.push_back(
      fmt::format("{} gives lengths in {}, which were converted to millimetres.", file.string(), converted));
}

}  // namespace mri::scans
