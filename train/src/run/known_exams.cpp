#include "train/src/run/known_exams.h"

#include "train/internal/run/layout.h"
#include "train/src/run/exam_list.h"
#include "train/src/statistics/caveats.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Weights hold no patient's name, so only their run folder can tell.
std::set<std::string> patients_of_run(const fs::path& weights) {
  std::set<std::string> patients;
  const std::optional<fs::path> run = run_around(weights);
  if (!run || !fs::exists(*run / "splits.csv")) return patients;
  for (const Exam& exam : read_exam_list(*run / "splits.csv")) {
    if (exam.patient != exam.id && exam.split != Split::test)
      patients.insert({exam.patient, patient_key(exam.patient)});
  }
  return patients;
}

}  // namespace

KnownExams::KnownExams(const std::vector<fs::path>& weights) : patients_(patients_of_run(weights.front())) {
  for (const fs::path& file : weights) {
    const ScanHistory history = history_of_weights(file).value_or(ScanHistory());
    if (history.empty()) continue;
    own_.push_back(history.front());
    of_first_weights_.assign(history.begin() + 1, history.end());
  }
}

ExamNotes KnownExams::find(const Dataset& dataset, const OpenDataset& open, const DatasetRequest& request,
                           Log& log) const {
  const std::map<std::string, Exposure> by_run = find_seen_exams(own_, open, request, &dataset, log);
  const std::map<std::string, Exposure> by_first_weights =
      find_seen_exams(of_first_weights_, open, request, &dataset, log);

  ExamNotes notes;
  for (const Exam& exam : dataset.manifest.exams) {
    const auto add = [&](const char* name) { notes[exam.id].caveats.emplace_back(name); };
    if (const auto seen = by_run.find(exam.id); seen != by_run.end()) {
      add(seen->second == Exposure::trained     ? caveat::trained_on
          : seen->second == Exposure::validated ? caveat::validated_on
                                                : caveat::known_patient);
    } else if (patients_.contains(exam.patient == exam.id ? exam.id : patient_key(exam.patient))) {
      add(caveat::known_patient);
    } else if (own_.empty() && exam.split != Split::test) {
      add(caveat::maybe_trained_on);
    }
    if (const auto seen = by_first_weights.find(exam.id); seen != by_first_weights.end())
      add(seen->second == Exposure::validated ? caveat::chose_first_weights : caveat::first_weights_trained_on);
  }
  return notes;
}

}  // namespace mri
