#include "volumes/src/scans/dicom/result_series.h"

#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/ofstd/ofuuid.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "volumes/internal/scans/results.h"
#include "volumes/src/scans/dicom/attributes.h"

namespace mri::scans::dicom {
namespace {

// Each must be there, if only empty.
std::vector<DcmTagKey> tags_of_study() {
  return {DCM_PatientName, DCM_PatientID, DCM_PatientBirthDate, DCM_PatientSex,      DCM_StudyInstanceUID,
          DCM_StudyDate,   DCM_StudyTime, DCM_StudyID,          DCM_AccessionNumber, DCM_ReferringPhysicianName};
}

// An archive may tell patients apart by the first, and show a study under the second.
std::vector<DcmTagKey> optional_tags_of_study() { return {DCM_IssuerOfPatientID, DCM_StudyDescription}; }

}  // namespace

// Not DCMTK's own, which hold the machine's address and the time.
std::string new_uid() {
  std::random_device source;
  OFUUID::BinaryRepresentation bits{};
  std::ranges::generate(bits.value, [&] { return static_cast<Uint8>(source()); });
  bits.value[6] = 0x40 | (bits.value[6] & 0x0F);  // version 4
  bits.value[8] = 0x80 | (bits.value[8] & 0x3F);
  OFString text;
  return OFUUID(bits).toString(text, OFUUID::ER_RepresentationOID).c_str();
}

std::string as_long_string(std::string text) {
  constexpr size_t most = 64;
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter == '\\'; }, ' ');
  size_t end = std::min(text.size(), most);
  while (end > 0 && end < text.size() && (static_cast<unsigned char>(text[end]) & 0xC0) == 0x80) --end;
  return text.substr(0, end);
}

std::string code_for(const std::string& name) { return fmt::format("{:016X}", stable_hash(name)); }

void require(const OFCondition& status, const std::filesystem::path& file) {
  if (status.bad()) refuse(file, fmt::format("cannot be written: {}.", status.text()));
}

std::vector<SourceInstance> instances_of(const std::vector<DicomFrame>& frames) {
  std::map<std::filesystem::path, SourceInstance> by_file;
  std::vector<SourceInstance> instances;
  for (const DicomFrame& frame : frames) {
    if (!by_file.contains(frame.file.path)) {
      ParsedFile parsed;
      parsed.load(frame.file);
      const Attributes top(parsed.dataset());
      const SourceInstance& own = by_file[frame.file.path] = {
          top.text(DCM_StudyInstanceUID), top.text(DCM_SeriesInstanceUID), top.text(DCM_SOPClassUID),
          top.text(DCM_SOPInstanceUID), top.integer(DCM_NumberOfFrames, 1) > 1};
      if (own.study_uid.empty() || own.series_uid.empty() || own.class_uid.empty() || own.instance_uid.empty())
        throw UnfitSource(frame.file.path.string() +
                          " lacks one of its UIDs, so no result can point to it. Export it again.");
    }
    instances.push_back(by_file[frame.file.path]);
  }
  return instances;
}

DcmDataset identity_of(const DicomFile& source) {
  ParsedFile parsed;
  parsed.load(source);
  DcmDataset identity;
  for (const std::vector<DcmTagKey>& tags :
       {tags_of_study(),
        optional_tags_of_study(),
        {DCM_SpecificCharacterSet, DCM_FrameOfReferenceUID, DCM_LossyImageCompression}}) {
    for (const DcmTagKey& tag : tags) parsed.dataset().findAndInsertCopyOfElement(tag, &identity);
  }
  if (identity.convertToUTF8().bad())
    throw UnfitSource(source.path.string() +
                      " has a name that is not in the character set that it declares. Export it again.");
  return identity;
}

void save_in_study(DcmFileFormat& contents, DcmDataset& identity, const ResultSeries& series,
                   const std::filesystem::path& file) {
  DcmDataset& dataset = *contents.getDataset();
  for (const DcmTagKey& tag : tags_of_study()) {
    if (identity.findAndInsertCopyOfElement(tag, &dataset).bad()) require(dataset.insertEmptyElement(tag), file);
  }
  for (const DcmTagKey& tag : optional_tags_of_study()) identity.findAndInsertCopyOfElement(tag, &dataset);
  const std::vector<std::pair<DcmTagKey, std::string>> own = {
      {DCM_SpecificCharacterSet, "ISO_IR 192"},
      {DCM_SeriesInstanceUID, series.series_uid},
      {DCM_SOPInstanceUID, series.instance_uid},
      {DCM_SeriesNumber, std::to_string(series.number)},
      {DCM_SeriesDescription, as_long_string("RESEARCH ONLY: " + series.description)},
      {DCM_Manufacturer, "mri-train"},
      {DCM_SoftwareVersions, MRI_VERSION}};
  for (const auto& [tag, value] : own) require(dataset.putAndInsertString(tag, value.c_str()), file);
  save(contents, file);
}

}  // namespace mri::scans::dicom
