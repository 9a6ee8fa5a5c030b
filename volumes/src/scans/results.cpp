#include "volumes/internal/scans/results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/internal/files.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/gzip.h"
#include "volumes/src/scans/vector3.h"

namespace mri {

void write_seg_nrrd(const std::filesystem::path& file, const NamedMask& mask) {
  const auto vector_of = [&](int index) {
    return fmt::format("({})", fmt::join(scans::swap_ras_lps(scans::column(mask.grid.affine, index)), ","));
  };
  const auto [columns, rows, slices] = mask.grid.shape;
  std::string header = fmt::format(
      "NRRD0004\ntype: short\ndimension: 3\nspace: left-posterior-superior\nsizes: {} {} {}\n"
      "space directions: {} {} {}\nkinds: domain domain domain\nendian: little\nencoding: gzip\nspace origin: {}\n"
      "Segmentation_MasterRepresentation:=Binary labelmap\n",
      columns, rows, slices, vector_of(0), vector_of(1), vector_of(2), vector_of(3));
  for (size_t number = 0; number < mask.classes.size(); ++number) {
    auto [value, name] = mask.classes[number];
    std::ranges::replace_if(name, [](unsigned char letter) { return letter < ' ' || letter == '\\'; }, ' ');
    const auto [red, green, blue] = class_colours.at(number % class_colours.size());
    header += fmt::format(
        "Segment{0}_ID:=Segment_{1}\nSegment{0}_Name:={2}\nSegment{0}_LabelValue:={1}\nSegment{0}_Layer:=0\n"
        "Segment{0}_Color:={3:.3f} {4:.3f} {5:.3f}\nSegment{0}_Extent:=0 {6} 0 {7} 0 {8}\n",
        number, value, name, red / 255.0, green / 255.0, blue / 255.0, columns - 1, rows - 1, slices - 1);
  }
  write_file(file, {header, "\n",
                    scans::gzip({}, {reinterpret_cast<const char*>(mask.values.data()), mask.values.size_bytes()})});
}

bool takes_dicom_report(const StackInfo& stack) { return stack.source->dicom_file() && !stack.study.empty(); }

bool takes_dicom_mask(const StackInfo& stack) {
  const auto is_placed = [](const DicomFrame& frame) { return frame.position.has_value(); };
  return takes_dicom_report(stack) && stack.grid.has_orientation && stack.grid.has_spacing &&
         std::ranges::all_of(stack.source->dicom_frames(), is_placed);
}

#ifndef MRI_WITH_DCMTK
WrittenSeg write_dicom_seg(const std::filesystem::path& file, const StackInfo& /*source*/, const NamedMask& /*mask*/,
                           const std::string& /*model*/) {
  scans::refuse(file, "cannot be written by this build. Build with -DMRI_WITH_DCMTK=ON.");
}

void write_dicom_report(const std::filesystem::path& file, const std::vector<StackInfo>& /*sources*/,
                        const ExamReport& /*report*/) {
  scans::refuse(file, "cannot be written by this build. Build with -DMRI_WITH_DCMTK=ON.");
}
#endif

}  // namespace mri
