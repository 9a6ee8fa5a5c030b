#pragma once

// What goes back to the radiologist for each exam: a page, and objects for the hospital's viewer.

#include "mri/train/predictor.h"
#include "train/src/inference/case_view.h"
#include "volumes/internal/scans/results.h"

namespace mri {

/// Writes exams/<id>/index.html.
class ExamPages {
 public:
  /// `dataset` must outlive this.
  ExamPages(const Dataset& dataset, std::filesystem::path out, std::string model, std::string heat_note);
  /// The pictures wait in a file for the exam's results, which come last.
  void add(int exam, const CaseView& view) const;
  void finish(const Predicted& predicted) const;

 private:
  [[nodiscard]] std::filesystem::path folder_of(size_t exam) const;

  const Dataset& dataset_;
  std::filesystem::path out_;
  std::string model_, heat_note_;
};

/// Writes <id>/seg.dcm and <id>/report.dcm, or for scans that are not DICOM <id>/mask.seg.nrrd.
class DicomResults {
 public:
  /// `dataset` must outlive this.
  DicomResults(const Dataset& dataset, std::filesystem::path out, std::string model);
  void add(int exam, int64_t series, const LabelMap& mask);
  void finish(const Predicted& predicted, Log& log);

 private:
  /// By series. Empty where the exam lacks one.
  [[nodiscard]] std::vector<std::optional<StackInfo>> stacks_of(size_t exam) const;
  /// One exam's odd header must not cost the others their results.
  bool attempt(size_t exam, const std::function<void()>& write);

  const Dataset& dataset_;
  std::filesystem::path out_;
  std::string model_;
  std::vector<std::vector<WrittenSeg>> segs_;  // by exam
  std::map<size_t, std::string> faults_;       // likewise
  int nrrd_files_ = 0;
};

}  // namespace mri
