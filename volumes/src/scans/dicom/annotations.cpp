// Opens a SEG or an RTSTRUCT, and reads the latter's contours.

#include <dcmtk/config/osconfig.h>
#include <fmt/format.h>

#include <map>

#include "volumes/src/scans/byte_stream.h"
#include "volumes/src/scans/contours.h"
#include "volumes/src/scans/dicom/segmentation.h"

namespace mri::scans {
namespace dicom {
namespace {

constexpr size_t max_contour_points = size_t{1} << 23;

Contour read_contour(const Attributes& item, const std::filesystem::path& file, size_t& points) {
  std::string text = item.bytes(DCM_ContourData);
  points += std::ranges::count(text, '\\') / 3 + 1;
  if (points > max_contour_points)
    refuse(file, fmt::format("is over the limit of {} points. Save it with fewer structures.", max_contour_points));
  const std::vector<double> numbers = parse_decimals(std::move(text));
  if (numbers.empty() || numbers.size() % 3 != 0) refuse_damaged(file, "a contour in it is not a list of points");
  Contour contour;
  for (size_t at = 0; at < numbers.size(); at += 3)
    contour.push_back(swap_ras_lps({numbers[at], numbers[at + 1], numbers[at + 2]}));
  return contour;
}

void read_structure_set(const Attributes& top, const Grid& scan, Annotation& annotation) {
  // A file that is cut between two attributes parses without an error.
  if (top.find(DCM_ROIContourSequence) == nullptr) refuse_truncated(annotation.file, "it ends before its contours");
  std::map<int, size_t> place_of;
  for (DcmItem* item : top.items(DCM_StructureSetROISequence)) {
    const Attributes own(item, top);
    const int number = own.integer(DCM_ROINumber, 0);
    if (!place_of.emplace(number, annotation.segments.size()).second)
      refuse_damaged(annotation.file, fmt::format("it has two structures with the number {}", number));
    annotation.add_segment(number, name_of_segment(own, DCM_ROIName, number));
    if (annotation.frame_of_reference.empty())
      annotation.frame_of_reference = hashed(own.text(DCM_ReferencedFrameOfReferenceUID));
  }
  std::vector<std::vector<Contour>> contours(annotation.segments.size());
  size_t points = 0;
  int open = 0;
  for (DcmItem* item : top.items(DCM_ROIContourSequence)) {
    const Attributes structure(*item);
    const auto place = place_of.find(structure.integer(DCM_ReferencedROINumber, 0));
    if (place == place_of.end())
      refuse_damaged(annotation.file, "it has contours of a structure that it does not name");
    for (DcmItem* drawn : structure.items(DCM_ContourSequence)) {
      const Attributes own(*drawn);
      if (own.text(DCM_ContourGeometricType).starts_with("CLOSED")) {
        contours[place->second].push_back(read_contour(own, annotation.file, points));
      } else {
        ++open;
      }
    }
  }
  if (open > 0) {
    annotation.warnings.push_back(fmt::format(
        "{} has {} point(s) or open line(s), which enclose nothing and are left out.", annotation.file.string(), open));
  }
  annotation.grid = scan;
  fill_contours(contours, annotation);
}

}  // namespace
}  // namespace dicom

Annotation read_dicom_annotation(const std::filesystem::path& file, const Grid& scan) {
  using namespace dicom;
  if (!scan.has_orientation) {
    refuse(file,
           "places its segments in the patient's coordinates, and its scan has no orientation. Give the scan as "
           "the DICOM series that they were drawn on.");
  }
  start_toolkit();
  const DicomFile source{file, zip_around(file) ? Packing::zip : starts_as_gzip(file) ? Packing::gzip : Packing::none};
  ParsedFile parsed;
  parsed.load(source);
  const Attributes top(parsed.dataset());
  Annotation annotation{.file = file, .frame_of_reference = hashed(top.text(DCM_FrameOfReferenceUID))};
  if (top.find(DCM_Rows) != nullptr) {
    read_segmentation(top, parsed.dataset(), source, scan, annotation);
  } else {
    read_structure_set(top, scan, annotation);
  }
  return annotation;
}

}  // namespace mri::scans
