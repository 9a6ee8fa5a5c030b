#pragma once

// What makes a new object part of the study that it is about.

#include "volumes/src/scans/dicom/writing.h"

namespace mri::scans::dicom {

inline constexpr const char* research_notice = "For research only, not for diagnosis";
/// Of the codes that no standard scheme has, such as the name of a user's class.
inline constexpr const char* own_coding_scheme = "99MRITRAIN";

std::string new_uid();
/// At most 64 bytes, on one line and without a backslash.
std::string as_long_string(std::string text);
/// A code value for a user's name.
std::string code_for(const std::string& name);
/// Throws an Error that names `file` unless all went well.
void require(const OFCondition& status, const std::filesystem::path& file);

struct SourceInstance {
  std::string study_uid, series_uid, class_uid, instance_uid;
  bool has_frames;
};

/// By slice.
std::vector<SourceInstance> instances_of(const std::vector<DicomFrame>& frames);

/// The patient, the study and the frame of reference of a file, in UTF-8.
DcmDataset identity_of(const DicomFile& source);

struct ResultSeries {
  std::string series_uid, instance_uid, description;
  int number;
};

/// Gives `contents` that patient and study, and its own series, and saves it.
void save_in_study(DcmFileFormat& contents, DcmDataset& identity, const ResultSeries& series,
                   const std::filesystem::path& file);

}  // namespace mri::scans::dicom
