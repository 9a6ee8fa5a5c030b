// Volumes and scores as a DICOM structured report. DCMTK would check users' text as ASCII, so it checks none.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcuid.h>
#include <dcmtk/dcmsr/cmr/tid1500.h>
#include <dcmtk/dcmsr/dsrdoc.h>
#include <fmt/format.h>

#include "volumes/internal/scans/results.h"
#include "volumes/src/scans/dicom/result_series.h"

namespace mri {
namespace scans::dicom {
namespace {

DSRCodedEntryValue own_code(const std::string& name) {
  return {code_for(name).c_str(), own_coding_scheme, as_long_string(name).c_str(), DSRTypes::CVT_Short, false};
}

class ReportWriter {
 public:
  ReportWriter(std::filesystem::path file, const std::string& model)
      : file_(std::move(file)), model_(as_long_string(model)) {
    check(report_.setLanguage(CID5000_Language::English));
    check(report_.getObservationContext().addDeviceObserver(fmt::format("2.25.{}", stable_hash(model)).c_str(),
                                                            model_.c_str(), "mri-train", "", "", "", {}, "", false));
    check(report_.addProcedureReported(CMR_CID100::MRIUnspecifiedBodyRegion));
  }

  void add_volumes(const WrittenSeg& seg) {
    for (size_t number = 0; number < seg.segments.size(); ++number) {
      const auto& [name, tracking_uid, ml] = seg.segments[number];
      check(report_.addVolumetricROIMeasurements());
      CMR_TID1411_in_TID1500& group = report_.getVolumetricROIMeasurements();
      check(group.setTrackingIdentifier(name.c_str(), false));
      check(group.setTrackingUniqueIdentifier(tracking_uid.c_str()));
      check(group.setFinding(own_code(name), false));
      DSRImageReferenceValue segment(UID_SegmentationStorage, seg.instance_uid.c_str());
      segment.getSegmentList().addItem(number + 1);
      check(group.setReferencedSegment(segment));
      check(group.setSourceSeriesForSegmentation(seg.source_series_uid.c_str(), false));
      check(group.addMeasurement(CMR_CID218::Volume,
                                 CMR_SRNumericMeasurementValue(decimals({ml}).c_str(), {"ml", "UCUM", "milliliter"})));
      check(group.getMeasurement().setAlgorithmIdentification(model_.c_str(), MRI_VERSION, false));
    }
  }

  void add_result(const TargetResult& result) {
    check(report_.addIndividualMeasurements());
    CMR_TID1501_in_TID1500& group = report_.getIndividualMeasurements();
    check(group.setTrackingIdentifier(as_long_string(result.target).c_str(), false));
    check(group.setTrackingUniqueIdentifier(new_uid().c_str()));
    check(group.setFinding(own_code(result.target), false));
    for (const auto& [name, value] : result.numbers) {
      check(group.addMeasurement(own_code(name),
                                 CMR_SRNumericMeasurementValue(decimals({value}).c_str(), {"1", "UCUM", "no units"}),
                                 true, false));
    }
    if (!result.call.empty()) check(group.addQualitativeEvaluation(own_code("call"), own_code(result.call), false));
  }

  void add_comment(const std::string& text) {
    check(report_.addQualitativeEvaluation({"121106", "DCM", "Comment"}, OFString(text.c_str()), false));
  }

  void finish(const std::vector<StackInfo>& sources, const std::vector<WrittenSeg>& masks) {
    DSRDocument document;
    check(document.setTreeFromRootTemplate(report_));
    check(document.setSpecificCharacterSetType(DSRTypes::CS_UTF8));
    check(document.getCodingSchemeIdentification().addItem(own_coding_scheme, "", "The names of one model's targets"));
    DSRSOPInstanceReferenceList& evidence = document.getCurrentRequestedProcedureEvidence();
    for (const StackInfo& stack : sources) {
      const std::vector<SourceInstance> instances = instances_of(stack.source->dicom_frames());
      for (const SourceInstance& own : instances)
        check(evidence.addItem(own.study_uid.c_str(), own.series_uid.c_str(), own.class_uid.c_str(),
                               own.instance_uid.c_str(), false));
      for (const WrittenSeg& seg : masks) {
        if (seg.source_series_uid != instances.front().series_uid) continue;
        check(evidence.addItem(instances.front().study_uid.c_str(), seg.series_uid.c_str(), UID_SegmentationStorage,
                               seg.instance_uid.c_str(), false));
      }
    }
    check(document.completeDocument());
    DcmFileFormat contents;
    check(document.write(*contents.getDataset()));
    DcmDataset identity = identity_of(sources.front().source->dicom_file().value());
    save_in_study(contents, identity, {new_uid(), new_uid(), model_ + " report", 9002}, file_);
  }

 private:
  void check(const OFCondition& status) const { require(status, file_); }

  std::filesystem::path file_;
  std::string model_;
  TID1500_MeasurementReport report_{CMR_CID7021::ImagingMeasurementReport};
};

}  // namespace
}  // namespace scans::dicom

void write_dicom_report(const std::filesystem::path& file, const std::vector<StackInfo>& sources,
                        const ExamReport& report) {
  scans::dicom::start_toolkit();
  scans::dicom::ReportWriter writer(file, report.model);
  for (const WrittenSeg& seg : report.masks) writer.add_volumes(seg);
  for (const TargetResult& result : report.results) writer.add_result(result);
  writer.add_comment(scans::dicom::research_notice);
  for (const std::string& flag : report.flags) writer.add_comment(flag);
  writer.finish(sources, report.masks);
}

}  // namespace mri
