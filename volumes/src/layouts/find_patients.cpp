#include "volumes/src/layouts/find_patients.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "mri/base/error.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/src/layouts/subject_names.h"
#include "volumes/src/layouts/zeros.h"
#include "volumes/src/scans/patient_ids.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

using ExamsByKey = std::map<std::string, std::vector<size_t>>;

// Hardly anyone has so many visits, and a good share of a study's too.
constexpr size_t many_visits = 10;

class ExamLinks {
 public:
  explicit ExamLinks(size_t exams) : next_(exams) { std::iota(next_.begin(), next_.end(), 0); }

  size_t root(size_t exam) {
    while (next_[exam] != exam) exam = next_[exam] = next_[next_[exam]];
    return exam;
  }
  void join(const std::vector<size_t>& exams) {
    for (const size_t exam : exams) next_[root(exam)] = root(exams.front());
  }
  size_t count_apart(const std::vector<size_t>& exams) {
    std::set<size_t> roots;
    for (const size_t exam : exams) roots.insert(root(exam));
    return roots.size();
  }

 private:
  std::vector<size_t> next_;
};

bool has_named_patient(const Exam& exam) { return !exam.patient.empty() && exam.patient != exam.id; }

template <class KeyOf>
ExamsByKey exams_by(size_t exams, const KeyOf& key_of) {
  ExamsByKey groups;
  for (size_t exam = 0; exam < exams; ++exam) groups[key_of(exam)].push_back(exam);
  groups.erase("");
  return groups;
}

// Each exam's first path, without the folders that all lie in.
std::vector<std::string> telling_paths(const Roster& roster) {
  std::vector<std::string> paths;
  std::optional<std::string> shared;
  for (const RosterEntry& entry : roster.entries) {
    const ScanRef* scan = first_scan_of(entry);
    const std::string& path = paths.emplace_back(scan == nullptr ? "" : scan->path.native());
    if (!path.empty()) shared = std::string(path.begin(), std::ranges::mismatch(path, shared.value_or(path)).in1);
  }
  for (std::string& path : paths) path.erase(0, shared.value_or("").rfind('/') + 1);
  return paths;
}

// Two BIDS data sets both number their subjects from 1, so there a subject is called after its data set too.
void tell_data_sets_apart(const Roster& roster, const std::vector<std::string>& paths,
                          std::vector<std::string>& subjects) {
  ExamsByKey by_root = exams_by(paths.size(), [&](size_t exam) {
    const size_t at = subjects[exam].empty() ? std::string::npos : paths[exam].find('/' + subjects[exam] + '/');
    return at == std::string::npos ? "" : paths[exam].substr(0, at + 1);
  });
  std::erase_if(by_root, [&](const auto& root) {
    const std::string& whole = first_scan_of(roster.entries[root.second[0]])->path.native();
    const std::string folder = whole.substr(0, whole.size() - paths[root.second[0]].size()) + root.first;
    return folder.find("derivatives/") != std::string::npos || !is_there(folder + "dataset_description.json");
  });
  if (by_root.size() < 2) return;
  for (const auto& [root, exams] : by_root) {
    for (const size_t exam : exams) subjects[exam].insert(0, root);
  }
}

// By exam, the subject that its id or its path names, which it links to the others of that subject.
std::vector<std::string> link_by_names(const Roster& roster, ExamLinks& links) {
  const std::vector<std::string> paths = telling_paths(roster);
  const size_t count = paths.size();
  std::vector<std::string> subjects(count);
  for (size_t exam = 0; exam < count; ++exam) {
    subjects[exam] = standard_subject_in(roster.entries[exam].exam.id);
    if (subjects[exam].empty()) subjects[exam] = standard_subject_in(paths[exam]);
  }
  tell_data_sets_apart(roster, paths, subjects);
  for (const auto& [subject, exams] : exams_by(count, [&](size_t exam) { return subjects[exam]; })) links.join(exams);
  const std::vector<std::string> standard = subjects;
  for (const bool of_ids : {true, false}) {
    const auto prefix_of = [&](size_t exam) {
      return standard[exam].empty() ? numbered_subject_in(of_ids ? roster.entries[exam].exam.id : paths[exam]) : "";
    };
    for (const auto& [prefix, exams] : exams_by(count, prefix_of)) {
      // With so many it is a site or a year.
      if (exams.size() < 2 || exams.size() == count || (exams.size() >= many_visits && 4 * exams.size() >= count))
        continue;
      links.join(exams);
      for (const size_t exam : exams) {
        if (subjects[exam].empty()) subjects[exam] = prefix;
      }
    }
  }
  return subjects;
}

// An anonymiser may give everyone one study too. The same series in it twice shows that.
void link_by_studies(const std::vector<ScanIdentity>& identities, ExamLinks& links, bool fit) {
  const auto study_of = [&](size_t exam) {
    return identities[exam].study.empty() ? "" : identities[exam].study + identities[exam].patient;
  };
  for (const auto& [study, exams] : exams_by(identities.size(), study_of)) {
    std::set<std::string_view> series;
    for (const size_t exam : exams) series.insert(identities[exam].series);
    if (series.size() == exams.size() && (!fit || exams.size() < identities.size())) links.join(exams);
  }
}

void link_by_patient_ids(Roster& roster, const std::vector<ScanIdentity>& identities,
                         const std::vector<std::string>& subjects, ExamLinks& links, bool fit) {
  std::vector<size_t> all(identities.size());
  std::iota(all.begin(), all.end(), 0);
  const size_t all_visits = links.count_apart(all);
  for (const auto& [id, exams] : exams_by(all.size(), [&](size_t exam) { return identities[exam].patient; })) {
    const size_t visits = links.count_apart(exams);
    if (visits < 2) continue;
    std::set<std::string> named;
    bool all_named = true;
    for (const size_t exam : exams) {
      const Exam& own = roster.entries[exam].exam;
      if (has_named_patient(own)) named.insert(patient_key(own.patient));
      all_named = all_named && (has_named_patient(own) || !subjects[exam].empty());
    }
    // A few visits and nothing else are what `predict` gets of one patient.
    const bool everyone = visits == all_visits && (fit || visits > 3);
    const bool large = visits >= many_visits && 4 * visits >= all_visits;
    if (id != anonymous_patient && named.size() < 2 && !everyone && !large) {
      links.join(exams);
      continue;
    }
    if (all_named) continue;
    const std::string found =
        fmt::format("{} of the {} exams, such as {} and {}, have the same DICOM PatientID", exams.size(), all.size(),
                    shown(roster.entries[exams.front()].exam.id), shown(roster.entries[exams.back()].exam.id));
    const char* remedy = "Name the patients in a column \"patient\", or give --patient-column with the column of ids";
    if (fit && id != anonymous_patient && named.size() < 2 && 2 * visits <= all_visits) {
      throw Error(
          fmt::format("{}. They may be one patient's, or an anonymiser gave it to many. {} if each exam is of "
                      "another patient.",
                      found, remedy));
    }
    roster.doubts.push_back(
        {Problem::Kind::leak,
         fmt::format("{}, as an anonymiser leaves it. So it cannot tell who is who, and they are taken for different "
                     "patients. {} if that is so.",
                     found, remedy)});
  }
}

// Whether a run that knew only the table's patients has stored its split for these exams.
bool was_split_by_table(const Roster& roster, const std::map<std::string, std::string>& stored) {
  size_t alike = 0;
  for (const RosterEntry& entry : roster.entries) {
    const auto found = stored.find(entry.exam.id);
    const std::string& own = entry.exam.patient.empty() ? entry.exam.id : entry.exam.patient;
    alike += found != stored.end() && patient_key(found->second) == patient_key(own) ? 1 : 0;
  }
  return !stored.empty() && alike >= stored.size();
}

}  // namespace

std::vector<std::string> find_patients(Roster& roster, const std::vector<ScanIdentity>& identities, bool fit) {
  const size_t count = roster.entries.size();
  const auto exam_at = [&](size_t exam) -> const Exam& { return roster.entries[exam].exam; };
  ExamLinks links(count);
  const std::vector<std::string> subjects = link_by_names(roster, links);
  link_by_studies(identities, links, fit);
  link_by_patient_ids(roster, identities, subjects, links, fit);

  std::set<std::string> named;
  for (size_t exam = 0; exam < count; ++exam) {
    if (has_named_patient(exam_at(exam))) named.insert(exam_at(exam).patient);
  }
  // Other rows may give this exam's id as their patient.
  const auto is_given = [&](const Exam& exam) { return has_named_patient(exam) || named.contains(exam.id); };
  const auto given_name = [](const Exam& exam) { return exam.patient.empty() ? exam.id : exam.patient; };
  std::vector<std::string> patients(count);
  for (const auto& [root, exams] : exams_by(count, [&](size_t exam) { return std::to_string(links.root(exam)); })) {
    // The table's name if there is one, else a subject's, and the same in any order of rows.
    std::set<std::pair<int, std::string>> names;
    for (const size_t exam : exams) {
      if (is_given(exam_at(exam))) names.emplace(0, given_name(exam_at(exam)));
      if (!subjects[exam].empty()) names.emplace(1, subjects[exam]);
      names.emplace(2, (exams.size() > 1 ? "patient of " : "") + exam_at(exam).id);
    }
    for (const size_t exam : exams)
      patients[exam] = is_given(exam_at(exam)) ? given_name(exam_at(exam)) : names.begin()->second;
  }
  return patients;
}

void settle_patients(Roster& roster, const DatasetRequest& request, Log& log) {
  const auto exams = roster.entries | std::views::transform(&RosterEntry::exam);
  const bool ids_are_patients = name_key(request.data.patient_column) == name_key(request.data.id_column);
  std::vector<std::string> patients;
  const bool fit = request.purpose == Purpose::fit;
  const bool gives_split = std::ranges::count(exams, Split::valid, &Exam::split) > 0;
  const bool keeps_split = (fit || !gives_split) && was_split_by_table(roster, request.stored_patients);
  if (!ids_are_patients && !std::ranges::all_of(exams, has_named_patient)) {
    const bool any_unnamed = std::ranges::any_of(exams, [](const Exam& exam) { return exam.patient.empty(); });
    patients = find_patients(
        roster, any_unnamed ? read_identities(roster, request.threads, log) : std::vector<ScanIdentity>(exams.size()),
        fit && !keeps_split);
  }
  for (Exam& exam : exams) {
    if (exam.patient.empty()) exam.patient = exam.id;
  }
  if (patients.empty()) return;
  std::set<std::string_view> before, after(patients.begin(), patients.end());
  for (const Exam& exam : exams) before.insert(exam.patient);
  const bool joins = after.size() < before.size();
  if (joins && keeps_split) {
    log.warn(
        fmt::format("Names and headers show {} patients, which this run took for {}. It keeps its splits, which may "
                    "leak, so train again for figures to report.",
                    after.size(), before.size()));
  } else if (joins) {
    log.note(
        fmt::format("Ids, paths and DICOM headers show that the {} exams are of {} patients. If each is of another, "
                    "give --patient-column {}.",
                    patients.size(), after.size(), request.data.id_column));
  }
  for (size_t exam = 0; exam < patients.size() && !keeps_split; ++exam)
    roster.entries[exam].exam.patient = patients[exam];
}

}  // namespace mri
