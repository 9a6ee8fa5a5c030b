#pragma once

// What every report has, whether it is of a run, of a test set or of any tool's table.

#include "train/src/pages/page.h"
#include "train/src/targets/targets.h"

namespace mri {

/// The ids of the sections that the checklist points to.
namespace section {
inline constexpr const char *results = "results", *ranking = "ranking", *subgroups = "subgroups", *cases = "cases",
                            *exams = "exams", *shift = "shift", *methods = "methods", *learning = "learning",
                            *settings = "settings";
}  // namespace section

const std::vector<Exam>& exams_of(const RunTables& tables);
/// Such as "30 exams of 24 patients".
std::string count_exams(const std::vector<Exam>& exams);

/// The result in a sentence with its main plot, the tables and other plots, and any subgroups.
Page start_page(std::string name, std::string design, const RunTables& tables, const Findings& findings);

/// How the exams that were listed became those that were scored.
struct Flow {
  std::vector<SkippedExam> excluded = {};
  std::vector<std::pair<std::string, size_t>> set_aside = {};  ///< before scoring, such as "used for training"
};

/// `data` is as summarise_data() gives it.
Section exams_section(const Flow& flow, const RunTables& tables, const Json& data);

/// `cases` are as worst_cases() gives them.
Section cases_section(Json cases, const std::string& heat_note);

/// Points to the sections that the page has so far.
Section checklist_section(const Page& page);

}  // namespace mri
