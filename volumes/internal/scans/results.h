#pragma once

// Results in the formats that a hospital's viewers open. Each function throws an Error that names the file.

#include <span>

#include "mri/base/error.h"
#include "mri/volumes/read.h"

namespace mri {

/// Okabe and Ito's, which people with any common colour blindness tell apart. Classes take them in turn.
inline constexpr std::array<std::array<uint8_t, 3>, 6> class_colours = {
    {{230, 159, 0}, {86, 180, 233}, {0, 158, 115}, {204, 121, 167}, {240, 228, 66}, {213, 94, 0}}};

/// The source's headers allow no result that points to them.
class UnfitSource : public Error {
 public:
  using Error::Error;
};

struct NamedMask {
  const Grid& grid;
  std::span<const int16_t> values;  ///< axis 0 fastest
  std::vector<std::pair<int, std::string>> classes;
};

/// As 3D Slicer stores a segmentation.
void write_seg_nrrd(const std::filesystem::path& file, const NamedMask& mask);

/// Whether a stack is DICOM with a place in the patient, which a SEG needs.
bool takes_dicom_mask(const StackInfo& stack);
bool takes_dicom_report(const StackInfo& stack);

/// What a report needs in order to point to a SEG.
struct WrittenSeg {
  struct Segment {
    std::string name, tracking_uid;
    double ml;
  };
  std::string instance_uid, series_uid, source_series_uid;
  std::vector<Segment> segments;
};

/// A binary SEG on the frames of `source`, as a new series of its study. `model` names what drew it.
WrittenSeg write_dicom_seg(const std::filesystem::path& file, const StackInfo& source, const NamedMask& mask,
                           const std::string& model);

/// What a model says of one target in one exam.
struct TargetResult {
  std::string target;
  std::vector<std::pair<std::string, double>> numbers;  ///< such as a probability and its threshold
  std::string call = {};
};

struct ExamReport {
  std::string model;
  std::vector<TargetResult> results = {};
  std::vector<std::string> flags = {};  ///< whole sentences
  std::vector<WrittenSeg> masks = {};
};

/// A structured report after TID 1500, as a new series of the study of the first of `sources`.
void write_dicom_report(const std::filesystem::path& file, const std::vector<StackInfo>& sources,
                        const ExamReport& report);

}  // namespace mri
