#include "mri/volumes/write.h"

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcuid.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "volumes/src/scans/dicom/writing.h"
#include "volumes/src/scans/formats.h"
#include "volumes/src/scans/scalars.h"
#include "volumes/src/scans/vector3.h"

namespace mri {
namespace scans::dicom {
namespace {

struct Words {
  std::vector<uint16_t> values;  ///< with axis 0 fastest
  bool is_signed = false;
  std::vector<Rescale> rescales;
};

Words to_words(const Volume& volume) {
  const ScalarType type = type_of(volume.voxels);
  const bool flat_slice = std::ranges::count(volume.rescales, 0.0, &Rescale::slope) > 0;
  if (type.kind != 'f' && !flat_slice) {
    const auto widen = [](const auto& kept) { return std::vector<uint16_t>(kept.begin(), kept.end()); };
    return {std::visit(widen, with_first_axis_fastest(volume, volume.voxels)), type.kind == 'i', volume.rescales};
  }
  const auto real = std::get<std::vector<float>>(with_first_axis_fastest(volume, volume.values()));
  const auto [low, high] = std::ranges::minmax(real);
  const Rescale rescale{high > low ? (double{high} - low) / 65535 : 1, low};
  Words words{std::vector<uint16_t>(real.size()), false, {rescale}};
  for (size_t i = 0; i < real.size(); ++i) {
    words.values[i] = static_cast<uint16_t>(std::lround((real[i] - rescale.intercept) / rescale.slope));
  }
  return words;
}

std::string uid_of(const std::string& name) { return fmt::format("2.25.{}", stable_hash(name)); }

}  // namespace
}  // namespace scans::dicom

void write_dicom(const std::filesystem::path& folder, const Volume& volume, const DicomSeries& series) {
  using namespace scans;
  using namespace scans::dicom;
  check_writable(folder, volume);
  const Grid& grid = volume.grid;
  const Vector3 across = swap_ras_lps(unit(column(grid.affine, 0)));
  const Vector3 down = swap_ras_lps(unit(column(grid.affine, 1)));
  if (!grid.has_orientation || std::abs(dot(across, down)) > 1e-3) {
    refuse(folder, "cannot be written: DICOM needs an orientation, with rows and columns at right angles. Use NIfTI.");
  }
  start_toolkit();
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) refuse(folder, fmt::format("cannot be made: {}.", failure.message()));

  const Words words = to_words(volume);
  const Vector3 spacing = grid.spacing();
  const int64_t pixels = grid.shape[0] * grid.shape[1];
  const std::string study_name = series.patient + "\n" + series.study;
  const std::string series_name = fmt::format("{}\n{}\n{}", study_name, series.number, series.description);
  const bool is_spin_echo = series.repetition_time > 0 && series.echo_time > 0;
  for (int64_t slice = 0; slice < grid.shape[2]; ++slice) {
    const Vector3 at = swap_ras_lps(column(grid.affine, 3) + column(grid.affine, 2) * static_cast<double>(slice));
    const Rescale rescale = words.rescales.empty() ? Rescale{} : words.rescales[slice % std::ssize(words.rescales)];
    const std::vector<std::pair<DcmTagKey, std::string>> attributes{
        {DCM_SpecificCharacterSet, "ISO_IR 192"},
        {DCM_ImageType, is_spin_echo ? R"(ORIGINAL\PRIMARY\OTHER)" : R"(DERIVED\SECONDARY\OTHER)"},
        {DCM_SOPClassUID, UID_MRImageStorage},
        {DCM_SOPInstanceUID, uid_of(fmt::format("{}\n{}", series_name, slice))},
        {DCM_Modality, "MR"},
        {DCM_Manufacturer, "mri-train"},
        {DCM_SeriesDescription, series.description},
        {DCM_PatientName, ""},
        {DCM_PatientID, series.patient},
        {DCM_ScanningSequence, is_spin_echo ? "SE" : "RM"},
        {DCM_RepetitionTime, is_spin_echo ? decimals({series.repetition_time}) : ""},
        {DCM_EchoTime, is_spin_echo ? decimals({series.echo_time}) : ""},
        {DCM_SequenceVariant, "NONE"},
        {DCM_SliceThickness, decimals({spacing[2]})},
        {DCM_StudyInstanceUID, uid_of(study_name)},
        {DCM_SeriesInstanceUID, uid_of(series_name)},
        {DCM_SeriesNumber, std::to_string(series.number)},
        {DCM_InstanceNumber, std::to_string(slice + 1)},
        {DCM_ImagePositionPatient, decimals({at[0], at[1], at[2]})},
        {DCM_ImageOrientationPatient, decimals({across[0], across[1], across[2], down[0], down[1], down[2]})},
        {DCM_FrameOfReferenceUID, uid_of("frame\n" + study_name)},
        {DCM_SamplesPerPixel, "1"},
        {DCM_PhotometricInterpretation, "MONOCHROME2"},
        {DCM_Rows, std::to_string(grid.shape[1])},
        {DCM_Columns, std::to_string(grid.shape[0])},
        {DCM_PixelSpacing, grid.has_spacing ? decimals({spacing[1], spacing[0]}) : ""},
        {DCM_BitsAllocated, "16"},
        {DCM_BitsStored, "16"},
        {DCM_HighBit, "15"},
        {DCM_PixelRepresentation, words.is_signed ? "1" : "0"},
        {DCM_RescaleIntercept, decimals({rescale.intercept})},
        {DCM_RescaleSlope, decimals({rescale.slope})},
    };
    DcmFileFormat contents;
    for (const auto& [tag, value] : attributes) contents.getDataset()->putAndInsertString(tag, value.c_str());
    contents.getDataset()->putAndInsertUint16Array(DCM_PixelData, &words.values[slice * pixels], pixels);
    save(contents, folder / fmt::format("{:04}.dcm", slice + 1));
  }
}

}  // namespace mri
