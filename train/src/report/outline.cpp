#include "train/src/report/outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/internal/files.h"
#include "train/internal/statistics/mask_figures.h"
#include "train/src/statistics/headlines.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

constexpr size_t most_subgroups = 30;

// One plot for each target. `parts` are by the values of `column`.
void add_forests(const std::vector<Headline>& all, const std::string& column,
                 const std::map<std::string, std::vector<Headline>>& parts, Json& plots) {
  for (size_t target = 0; target < all.size(); ++target) {
    const auto& [name, key, estimate, exams] = all[target];
    Forest forest{fmt::format("subgroups-{}-{}-by-{}", key, file_name_for(name), file_name_for(column)),
                  fmt::format("{}, by {}", target_in_words(name, key), column), capitalised(name_of_figure(key))};
    forest.lines.push_back({fmt::format("All (n = {})", exams), estimate, true});
    for (const auto& [value, own] : parts)
      forest.lines.push_back(
          {fmt::format("{} (n = {})", value.empty() ? "not given" : value, own[target].exams), own[target].estimate});
    plots.push_back(lay_out(forest));
  }
}

Section subgroups_section(const RunTables& tables, const Findings& findings) {
  Section own{.id = section::subgroups, .title = "Subgroups", .details = findings.subgroups};
  own.notes = {"Subgroups are smaller, and among many some stray by chance."};
  for (size_t group = 0; tables.exams && group < tables.exams->groups.size(); ++group) {
    const ScoredTable table(*tables.exams);
    const auto rows_of_value = rows_by_group(*tables.exams, group);
    if (rows_of_value.size() > most_subgroups) continue;
    std::map<std::string, std::vector<Headline>> parts;
    for (const auto& [value, rows] : rows_of_value) parts[value] = headlines(table, rows);
    add_forests(headlines(table, every_row(*tables.exams)), tables.exams->groups[group], parts, own.plots);
  }
  for (size_t group = 0; tables.masks && group < tables.masks->groups.size(); ++group) {
    std::map<std::string, std::vector<Headline>> parts;
    for (const auto& [value, part] : split_by_group(*tables.masks, group)) parts[value] = headlines(part);
    if (parts.size() <= most_subgroups)
      add_forests(headlines(*tables.masks), tables.masks->groups[group], parts, own.plots);
  }
  return own;
}

Json flow_table(const Flow& flow, const RunTables& tables) {
  const size_t scored = exams_of(tables).size();
  size_t listed = scored + flow.excluded.size();
  std::vector<TableRow> rows;
  const auto leave_out = [&](const std::string& why, size_t count) {
    if (count > 0) rows.push_back({why, "", std::to_string(count)});
  };
  leave_out("excluded, for the reasons below", flow.excluded.size());
  for (const auto& [why, count] : flow.set_aside) {
    leave_out(why, count);
    listed += count;
  }
  if (listed > scored) rows.insert(rows.begin(), {"exams listed", std::to_string(listed), ""});
  rows.push_back({"exams predicted", std::to_string(scored), ""});
  const auto add_targets = [&](const std::vector<Headline>& all) {
    for (const Headline& own : all) {
      leave_out(own.key == "dice" ? "with no Dice for " + class_in_words(own.target) : "with no known " + own.target,
                scored - own.exams);
    }
  };
  const size_t before = rows.size();
  if (tables.exams) add_targets(headlines(*tables.exams));
  if (tables.masks) add_targets(headlines(*tables.masks));
  if (rows.size() > before) rows.push_back({"exams scored, each for what is known of it", std::to_string(scored), ""});
  Json table = table_of("flow", "", {"Step", "Exams", "Left out"}, rows);
  table["is_flow"] = true;
  return table;
}

}  // namespace

const std::vector<Exam>& exams_of(const RunTables& tables) {
  return tables.exams ? tables.exams->exams : tables.masks.value().exams;
}

std::string count_exams(const std::vector<Exam>& exams) {
  std::set<std::string_view> patients;
  for (const Exam& exam : exams) patients.insert(exam.patient);
  const bool named = std::ranges::any_of(exams, [](const Exam& exam) { return exam.patient != exam.id; });
  return fmt::format("{} MRI exams{}", exams.size(),
                     named ? fmt::format(" of {} patients", patients.size()) : ", each taken as one patient");
}

Page start_page(std::string name, std::string design, const RunTables& tables, const Findings& findings) {
  constexpr size_t most_sentences = 5;
  Page page{std::move(name), std::move(design) + " Brackets hold 95% intervals.", findings.lead, findings.caveats};
  if (page.lead.size() > most_sentences) {
    page.lead.resize(most_sentences);
    page.lead.push_back(fmt::format("The tables have {} more.", findings.lead.size() - most_sentences));
  }
  Section results{.id = section::results,
                  .title = "Results",
                  .tables = findings.tables,
                  .notes = findings.notes,
                  .details = findings.details};
  for (const Plot& plot : findings.plots)
    (page.main_plot.empty() ? page.main_plot : results.plots).push_back(lay_out(plot));
  page.sections = {results, subgroups_section(tables, findings)};
  return page;
}

Section exams_section(const Flow& flow, const RunTables& tables, const Json& data) {
  Section own{.id = section::exams, .title = "Exams", .tables = Json::array({flow_table(flow, tables)})};
  std::vector<TableRow> reasons;
  reasons.reserve(flow.excluded.size());
  for (const auto& [id, reason] : flow.excluded) reasons.push_back({id, reason});
  if (!reasons.empty()) own.details.push_back(table_of("exclusions", "Excluded exams", {"Exam", "Reason"}, reasons));
  // The cohort by its first outcome says the most.
  const size_t in_view = data.size() > 1 && data[1].at("file").get<std::string>().starts_with("cohort-by-") ? 1 : 0;
  for (size_t place = 0; place < data.size(); ++place)
    (place == in_view ? own.tables : own.details).push_back(data[place]);
  return own;
}

Section cases_section(Json cases, const std::string& heat_note) {
  const bool has_typical = std::ranges::any_of(
      cases, [](const Json& one) { return one.at("verdict").get<std::string>().starts_with("Typical"); });
  Section own{section::cases, has_typical ? "Worst mistakes, and typical cases" : "Worst mistakes"};
  own.notes = notes_on_views(cases, heat_note);
  own.cases = std::move(cases);
  return own;
}

}  // namespace mri
