// A mask as a DICOM SEG.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmfg/fgderimg.h>
#include <dcmtk/dcmfg/fgfracon.h>
#include <dcmtk/dcmfg/fgpixmsr.h>
#include <dcmtk/dcmfg/fgplanor.h>
#include <dcmtk/dcmfg/fgplanpo.h>
#include <dcmtk/dcmiod/cielabutil.h>
#include <dcmtk/dcmseg/segdoc.h>
#include <dcmtk/dcmseg/segment.h>

#include <algorithm>
#include <map>

#include "volumes/internal/scans/results.h"
#include "volumes/src/scans/dicom/attributes.h"
#include "volumes/src/scans/dicom/result_series.h"
#include "volumes/src/scans/vector3.h"

namespace mri {
namespace scans::dicom {
namespace {

OFString decimal(double value) { return decimals({value}).c_str(); }

class SegWriter {
 public:
  SegWriter(std::filesystem::path file, const StackInfo& source, const std::string& model)
      : file_(std::move(file)),
        grid_(source.grid),
        frames_(source.source->dicom_frames()),
        instances_(instances_of(frames_)),
        identity_(identity_of(frames_.front().file)),
        model_(as_long_string(model)),
        written_{new_uid(), new_uid(), instances_.front().series_uid, {}} {
    DcmSegmentation* made = nullptr;
    check(DcmSegmentation::createBinarySegmentation(
        made, grid_.shape[1], grid_.shape[0], {"mri-train", "mri-train", "0", MRI_VERSION},
        ContentIdentificationMacro("1", "RESEARCH_ONLY", research_notice, "")));
    seg_.reset(made);
    seg_->setValueCheckOnWrite(false);
    check(seg_->getSeries().setSeriesNumber("1"));
    const std::string frame_of_reference = Attributes(identity_).text(DCM_FrameOfReferenceUID);
    check(seg_->getFrameOfReference().setFrameOfReferenceUID(
        (frame_of_reference.empty() ? new_uid() : frame_of_reference).c_str(), false));
    add_geometry();
  }

  // The first has every frame, so that a viewer knows the whole stack. The others have those that hold them.
  void add_class(std::span<const int16_t> values, int value, const std::string& name) {
    const Uint16 number = add_segment(name);
    std::vector<Uint8> pixels(grid_.shape[0] * grid_.shape[1]);
    int64_t voxels = 0;
    for (size_t slice = 0; slice < frames_.size(); ++slice) {
      std::ranges::transform(values.subspan(slice * pixels.size(), pixels.size()), pixels.begin(),
                             [&](int16_t own) { return own == value ? 1 : 0; });
      const int64_t count = std::ranges::count(pixels, 1);
      voxels += count;
      if (count > 0 || number == 1) add_frame(pixels, number, slice);
    }
    const Affine& affine = grid_.affine;
    written_.segments.back().ml = static_cast<double>(voxels) / 1000 *
                                  std::abs(dot(cross(column(affine, 0), column(affine, 1)), column(affine, 2)));
  }

  WrittenSeg finish() {
    DcmFileFormat contents;
    DcmDataset& dataset = *contents.getDataset();
    check(seg_->writeDataset(dataset));
    check(dataset.putAndInsertUint16(DCM_HighBit, 0));  // DCMTK 3.7.0 writes 1
    name_segments(dataset);
    list_sources(dataset);
    if (Attributes(identity_).text(DCM_LossyImageCompression) == "01")
      check(dataset.putAndInsertString(DCM_LossyImageCompression, "01"));
    save_in_study(contents, identity_, {written_.series_uid, written_.instance_uid, model_ + " masks", 9001}, file_);
    return written_;
  }

 private:
  void check(const OFCondition& status) const { require(status, file_); }

  void add_geometry() {
    const Vector3 across = swap_ras_lps(unit(column(grid_.affine, 0))),
                  down = swap_ras_lps(unit(column(grid_.affine, 1)));
    FGPlaneOrientationPatient orientation;
    check(orientation.setImageOrientationPatient(decimal(across[0]), decimal(across[1]), decimal(across[2]),
                                                 decimal(down[0]), decimal(down[1]), decimal(down[2])));
    const double step = std::abs(dot(cross(across, down), swap_ras_lps(column(grid_.affine, 2))));
    FGPixelMeasures measures;
    check(measures.setPixelSpacing(decimals({grid_.spacing()[1], grid_.spacing()[0]}).c_str()));
    check(measures.setSliceThickness(decimal(step)));
    check(measures.setSpacingBetweenSlices(decimal(step)));
    check(seg_->addForAllFrames(orientation));
    check(seg_->addForAllFrames(measures));
    const OFString organisation = new_uid().c_str();
    IODMultiframeDimensionModule& dimensions = seg_->getDimensions();
    check(dimensions.addDimensionIndex(DCM_ReferencedSegmentNumber, organisation, DCM_SegmentIdentificationSequence));
    check(dimensions.addDimensionIndex(DCM_ImagePositionPatient, organisation, DCM_PlanePositionSequence));
  }

  Uint16 add_segment(const std::string& name) {
    const auto [red, green, blue] = class_colours.at(written_.segments.size() % class_colours.size());
    const WrittenSeg::Segment& own = written_.segments.emplace_back(as_long_string(name), new_uid(), 0);
    // A class's name says nothing that a code could be chosen by.
    const CodeSequenceMacro tissue("85756007", "SCT", "Tissue");
    DcmSegment* made = nullptr;
    check(DcmSegment::create(made, "class", tissue, tissue, DcmSegTypes::SAT_AUTOMATIC, "mri-train"));
    std::unique_ptr<DcmSegment> segment(made);
    check(segment->setTrackingID("class"));
    check(segment->setTrackingUID(own.tracking_uid.c_str()));
    double lightness = 0, a = 0, b = 0;
    IODCIELabUtil::rgb2DicomLab(lightness, a, b, red / 255.0, green / 255.0, blue / 255.0);
    check(segment->setRecommendedDisplayCIELabValue(std::lround(lightness), std::lround(a), std::lround(b)));
    Uint16 number = 0;
    check(seg_->addSegment(segment.release(), number));
    return number;
  }

  void add_frame(std::vector<Uint8>& pixels, Uint16 segment, size_t slice) {
    const DicomFrame& frame = frames_[slice];
    const Vector3 at = frame.position.value();
    FGPlanePosPatient position;
    check(position.setImagePositionPatient(decimal(at[0]), decimal(at[1]), decimal(at[2])));
    FGFrameContent content;
    check(content.setDimensionIndexValues(segment, 0));
    check(content.setDimensionIndexValues(slice + 1, 1));

    FGDerivationImage derivation;
    DerivationImageItem* item = nullptr;
    check(derivation.addDerivationImageItem(CodeSequenceMacro("113076", "DCM", "Segmentation"), "", item));
    item->getSourceImageItems().push_back(new SourceImageItem);  // which the item owns
    SourceImageItem& source = *item->getSourceImageItems().back();
    check(source.getPurposeOfReferenceCode().set("121322", "DCM", "Source image for image processing operation"));
    check(source.setSpatialLocationsPreserved(frame.is_tile ? "NO" : "YES", true));
    ImageSOPInstanceReferenceMacro& image = source.getImageSOPInstanceReference();
    check(image.setReferencedSOPClassUID(instances_[slice].class_uid.c_str(), false));
    check(image.setReferencedSOPInstanceUID(instances_[slice].instance_uid.c_str(), false));
    if (instances_[slice].has_frames) check(image.addReferencedFrameNumber(frame.frame + 1));

    OFVector<FGBase*> groups;
    for (FGBase* group : std::array<FGBase*, 3>{&position, &content, &derivation}) groups.push_back(group);
    check(seg_->addFrame(pixels.data(), segment, groups));
  }

  // Afterwards, since dcmseg takes only ASCII.
  void name_segments(DcmDataset& dataset) const {
    const std::vector<DcmItem*> items = Attributes(dataset).items(DCM_SegmentSequence);
    for (size_t place = 0; place < items.size(); ++place) {
      for (const DcmTagKey& tag : {DCM_SegmentLabel, DCM_TrackingID})
        check(items[place]->putAndInsertString(tag, written_.segments.at(place).name.c_str()));
      check(items[place]->putAndInsertString(DCM_SegmentAlgorithmName, model_.c_str()));
    }
  }

  // The module Common Instance Reference, by which viewers find the series.
  void list_sources(DcmDataset& dataset) const {
    std::map<std::string, std::map<std::string, std::string>> by_series;
    for (const SourceInstance& own : instances_) by_series[own.series_uid][own.instance_uid] = own.class_uid;
    constexpr int at_the_end = -2;
    for (const auto& [series_uid, instances] : by_series) {
      DcmItem *series = nullptr, *instance = nullptr;
      check(dataset.findOrCreateSequenceItem(DCM_ReferencedSeriesSequence, series, at_the_end));
      check(series->putAndInsertString(DCM_SeriesInstanceUID, series_uid.c_str()));
      for (const auto& [instance_uid, class_uid] : instances) {
        check(series->findOrCreateSequenceItem(DCM_ReferencedInstanceSequence, instance, at_the_end));
        check(instance->putAndInsertString(DCM_ReferencedSOPClassUID, class_uid.c_str()));
        check(instance->putAndInsertString(DCM_ReferencedSOPInstanceUID, instance_uid.c_str()));
      }
    }
  }

  std::filesystem::path file_;
  Grid grid_;
  std::vector<DicomFrame> frames_;
  std::vector<SourceInstance> instances_;
  DcmDataset identity_;
  std::string model_;
  WrittenSeg written_;
  std::unique_ptr<DcmSegmentation> seg_;
};

}  // namespace
}  // namespace scans::dicom

WrittenSeg write_dicom_seg(const std::filesystem::path& file, const StackInfo& source, const NamedMask& mask,
                           const std::string& model) {
  if (mask.grid.shape != source.grid.shape) scans::refuse(source.files.front(), "has changed since it was read.");
  scans::dicom::start_toolkit();
  scans::dicom::SegWriter writer(file, source, model);
  for (const auto& [value, name] : mask.classes) writer.add_class(mask.values, value, name);
  return writer.finish();
}

}  // namespace mri
