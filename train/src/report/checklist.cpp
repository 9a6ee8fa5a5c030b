// The items of CLAIM 2024 and TRIPOD+AI, by their numbers there and in our own words.

#include <algorithm>

#include "train/src/report/outline.h"

namespace mri {
namespace {

struct ChecklistItem {
  const char *question, *claim, *tripod;
  // The section that answers it, if the page has that table: only one that saw the scans knows the model.
  // No section: only the authors know.
  std::string_view section_id, table_file = {};
};

const std::vector<ChecklistItem>& checklist_items() {
  static const std::vector<ChecklistItem> items = {
      {"A title and an abstract that name the kind of model", "1, 2", "1, 2", ""},
      {"The clinical need, the intended use, and the aims", "3, 4, 6", "3, 4", ""},
      {"The design, and where and when the exams were made", "5, 7", "5, 6a", ""},
      {"Who could take part, and what treatment they had", "8", "6b, 6c", ""},
      {"How identifiers were removed", "11", "", ""},
      {"Why this many exams are enough", "21", "10", ""},
      {"Who set the truths, by what rule, how blind, and how well raters agree", "14 to 18", "8", ""},
      {"Which values of the table counted as which outcome", "14", "8a", section::exams, "coding"},
      {"The scanners and the geometry of the scans; add the sequences' settings", "13", "9b", section::exams, "stacks"},
      {"How the scans were prepared, and what the model takes", "9, 10", "7, 9a, 12b", section::methods, "stacks"},
      {"What was missing, and what became of those exams", "12", "11", section::exams},
      {"How exams were shared out, and that no patient is on two sides", "19, 20", "12a", section::methods, "stacks"},
      {"The model, its first weights, its training and the choice of the last one", "22, 24 to 27", "12c, 12g, 13",
       section::methods, "stacks"},
      {"The software and its versions", "23", "", section::methods},
      {"The figures, their intervals and tests", "28, 29", "12e", section::methods},
      {"What the model gives, and its thresholds", "", "15", section::results},
      {"How many exams came in and were left out, and why", "35", "20a, 21", section::exams},
      {"What the cohort is like", "36", "20b", section::exams},
      {"How the tested exams differ from the training ones", "", "16, 20c", section::shift},
      {"How well it did, with intervals", "32, 37, 38", "23a", section::results},
      {"Whether the exams came from another hospital or time", "33", "", ""},
      {"How it did in subgroups and at each site (--by adds them)", "30", "12d, 14, 23b", section::subgroups},
      {"Where it failed, and what it looked at", "31, 39", "", section::cases},
      {"The settings with which to repeat it", "", "22", section::settings},
      {"Any updating of the model after its test", "", "12f, 24", ""},
      {"What the results mean, their limits, and how the model would be used", "40, 41", "25 to 27", ""},
      {"Ethical approval, registration, the protocol, and patients' part in the study", "34, 42", "17, 18c, 18d, 19",
       ""},
      {"Where others get the data, the code and the model", "43", "18e, 18f", ""},
      {"Funding and conflicts of interest", "44", "18a, 18b", ""}};
  return items;
}

bool has_table(const Page& page, std::string_view file) {
  const auto is_it = [&](const Json& table) { return table.at("file").get<std::string>() == file; };
  return std::ranges::any_of(page.sections, [&](const Section& own) {
    return std::ranges::any_of(own.tables, is_it) || std::ranges::any_of(own.details, is_it);
  });
}

}  // namespace

Section checklist_section(const Page& page) {
  std::vector<TableRow> rows;
  Cells links;
  for (const auto& [question, claim, tripod, section_id, table_file] : checklist_items()) {
    const auto place = std::ranges::find(page.sections, section_id, &Section::id);
    const bool is_answered =
        place != page.sections.end() && !place->empty() && (table_file.empty() || has_table(page, table_file));
    rows.push_back({question, claim, tripod, is_answered ? place->title : "Open: for the authors"});
    links.emplace_back(is_answered ? section_id : "");
  }
  Json table = table_of("checklist", "", {"What to report", "CLAIM 2024", "TRIPOD+AI", "Where"}, rows,
                        "The numbers are those of each guideline's items. A journal wants its own form filled in.");
  table["links"] = links;
  return {.id = "checklist", .title = "Reporting checklist", .tables = Json::array({table}), .folded = true};
}

}  // namespace mri
