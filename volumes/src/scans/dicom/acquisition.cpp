#include "volumes/src/scans/dicom/acquisition.h"

#include <dcmtk/dcmdata/dcdeftag.h>

#include "volumes/internal/tables/cells.h"
#include "volumes/src/scans/dicom/toolkit.h"
#include "volumes/src/scans/selector.h"
#include "volumes/src/scans/study_header.h"

namespace mri::scans {
namespace dicom {
namespace {

bool has_code(const Attributes& frame, const DcmTagKey& tag, std::initializer_list<std::string_view> codes) {
  if (frame.find(tag) == nullptr) return false;
  const std::vector<std::string> values = split(frame.text(tag), '\\');
  return std::ranges::find_first_of(values, codes) != values.end();
}

bool had_agent(const Attributes& frame) {
  if (frame.find(DCM_ContrastBolusAgentAdministered) != nullptr)
    return has_code(frame, DCM_ContrastBolusAgentAdministered, {"YES"});
  if (!frame.items(DCM_ContrastBolusAgentSequence).empty() || frame.number(DCM_ContrastBolusVolume) > 0.0) return true;
  const std::string agent = frame.text(DCM_ContrastBolusAgent);
  return !is_unknown(agent) &&
         !is_listed(agent, {"no", "n", "0", "nativ", "native", "nein", "non", "none", "without", "no contrast"});
}

// In years.
std::optional<double> age_in(const Attributes& top) {
  const std::string age = top.text(DCM_PatientAge);
  constexpr std::array years_in = {1.0, 1 / 12.0, 7 / 365.25, 1 / 365.25};
  const size_t unit = age.empty() ? std::string::npos : std::string_view("YMWD").find(age.back());
  const std::optional<double> count = parse_number(unit == std::string::npos ? age : age.substr(0, age.size() - 1));
  if (count > 0.0) return std::round(100 * *count * years_in.at(unit == std::string::npos ? 0 : unit)) / 100;
  const std::optional<double> born = top.number(DCM_PatientBirthDate), seen = top.number(DCM_StudyDate);
  const double years = born && seen ? std::floor((*seen - *born) / 10000) : NAN;
  // Anonymisers put in dates such as 19000101.
  return years > 0 && years < 115 && born > 19000101.0 ? std::optional(years) : std::nullopt;
}

}  // namespace

Acquisition read_acquisition(const Attributes& frame) {
  Acquisition how;
  how.repetition_time = frame.number(DCM_RepetitionTime).value_or(0);
  how.tesla = frame.number(DCM_MagneticFieldStrength).value_or(0);
  if (how.tesla > 1000) how.tesla /= 10000;  // in gauss
  how.spin_echo = has_code(frame, DCM_ScanningSequence, {"SE"}) || has_code(frame, DCM_EchoPulseSequence, {"SPIN"});
  how.gradient_echo =
      has_code(frame, DCM_ScanningSequence, {"GR"}) || has_code(frame, DCM_EchoPulseSequence, {"GRADIENT"});
  how.echo_planar =
      has_code(frame, DCM_ScanningSequence, {"EP"}) || has_code(frame, DCM_EchoPlanarPulseSequence, {"YES"});
  how.prepared = has_code(frame, DCM_SequenceVariant, {"MP"}) || has_code(frame, DCM_InversionRecovery, {"YES"}) ||
                 has_code(frame, DCM_ScanningSequence, {"IR"});
  how.spoiled =
      has_code(frame, DCM_SequenceVariant, {"SP"}) || has_code(frame, DCM_Spoiling, {"RF", "RF_AND_GRADIENT"});
  how.is_3d = has_code(frame, DCM_MRAcquisitionType, {"3D"});
  how.suppresses_fat = has_code(frame, DCM_ScanOptions, {"FS", "SFS", "WE"}) ||
                       has_code(frame, DCM_SpectrallySelectedSuppression, {"FAT", "FAT_AND_WATER"});
  how.has_agent = had_agent(frame);
  how.sequence =
      frame.readable(frame.find(DCM_SequenceName) != nullptr ? DCM_SequenceName : DCM_PulseSequenceName).value_or("");
  how.stated_contrast = frame.readable(DCM_AcquisitionContrast).value_or("");
  const std::optional<double> whole = frame.number(DCM_AcquisitionDateTime);
  const double date = frame.number(DCM_SeriesDate, DCM_AcquisitionDate),
               time = frame.number(DCM_SeriesTime, DCM_AcquisitionTime);
  how.moment = time > 0 ? date * 1e6 + time : whole.value_or(0);
  return how;
}

}  // namespace dicom

StudyHeader read_study_header(const StackInfo& stack) {
  using namespace dicom;
  start_toolkit();
  ParsedFile parsed;
  parsed.load(stack.source->dicom_file().value());
  const Attributes top(parsed.dataset());
  const auto text = [&](const DcmTagKey& tag) { return std::string(trimmed(top.readable(tag).value_or(""))); };
  return {text(DCM_PatientID),       text(DCM_PatientName),     text(DCM_PatientBirthDate),
          text(DCM_AccessionNumber), text(DCM_StudyDate),       text(DCM_StudyInstanceUID),
          text(DCM_PatientSex),      text(DCM_InstitutionName), age_in(top)};
}

}  // namespace mri::scans
