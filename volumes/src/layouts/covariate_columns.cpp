#include "volumes/src/layouts/covariate_columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "mri/base/error.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/src/layouts/labels.h"
#include "volumes/src/layouts/number_cells.h"

namespace mri {
namespace {

void refuse_learned(const Roster& roster, const std::string& name) {
  std::vector<std::string> learned;
  learned.reserve(roster.targets.size());
  for (const Target& target : roster.targets) learned.push_back(target.name);
  for (const Outcome& outcome : roster.outcomes) std::ranges::copy(outcome.columns, std::back_inserter(learned));
  if (find_name(learned, name))
    throw Error(fmt::format("--covariates names {}, which is also to be predicted.", shown(name)));
}

// Those that the training exams have. None where most cells are numbers, so that a stray word is then an error.
std::vector<std::string> categories_in_training(const Roster& roster, size_t index, const Covariate& given) {
  std::map<std::u32string, std::string> spellings;
  size_t known = 0, numbers = 0;
  for (const RosterEntry& entry : roster.entries) {
    const std::string& cell = entry.covariate_cells[index];
    if (entry.exam.split != Split::train || is_unknown(cell) || !is_utf8(cell)) continue;
    ++known;
    numbers += parse_number(cell) ? 1 : 0;
    std::string& spelling = spellings[class_key(cell)];
    spelling = std::max(spelling, class_name(cell));
  }
  if (known == 0) throw Error(fmt::format("No training exam has a value for the covariate {}.", shown(given.name)));
  std::vector<std::string> categories;
  for (const std::string& category : given.categories) {
    if (spellings.erase(class_key(category)) > 0) categories.push_back(category);
  }
  if (!given.categories.empty() && categories.empty())
    throw Error(fmt::format("No training exam has any of the --categories of {}.", shown(given.name)));
  if (given.categories.empty() && 2 * numbers <= known) {
    for (const auto& [key, spelling] : spellings) categories.push_back(spelling);
  }
  if (categories.size() > most_categories) {
    throw Error(
        fmt::format("The covariate {} has {} different words, such as {}, and may have {}. A number may have "
                    "only its unit beside it.",
                    shown(given.name), categories.size(), shown(categories.front()), most_categories));
  }
  return categories;
}

double read_covariate(const std::string& cell, const Covariate& covariate, RosterEntry& entry) {
  if (covariate.categories.empty()) {
    if (const std::optional<double> number = parse_number(cell); number && std::abs(*number) < largest_number)
      return *number;
    if (!is_unknown(cell)) {
      entry.report(Problem::Kind::table,
                   fmt::format("has {} in column {}, which holds numbers. Use a number or an empty cell, or make them "
                               "all words with --categories.",
                               shown(cell), shown(covariate.name)));
    }
  } else if (const std::optional<size_t> place = find_class(covariate.categories, cell)) {
    return static_cast<double>(*place);
  } else if (!is_unknown(cell)) {
    entry.report(Problem::Kind::table,
                 fmt::format("has {} in column {}, a category not seen in training. Use {} or an empty cell.",
                             shown(cell), shown(covariate.name), fmt::join(covariate.categories, ", ")));
  }
  return NAN;
}

// The model that scores such a patient has not trained on the category. As often, it is a slip.
void doubt_lone_categories(Roster& roster, size_t index) {
  const Covariate& covariate = roster.covariates[index];
  for (size_t category = 0; category < covariate.categories.size(); ++category) {
    std::map<std::string_view, const RosterEntry*> patients;
    for (const RosterEntry& entry : roster.entries) {
      if (entry.exam.split == Split::train && entry.exam.covariates[index] == static_cast<double>(category))
        patients.emplace(entry.exam.patient, &entry);
    }
    if (patients.size() != 1) continue;
    RosterEntry lone = *patients.begin()->second;
    lone.report(Problem::Kind::table,
                fmt::format("has {} in column {}, which no other patient in training has, so nothing can be learned "
                            "of that category.",
                            shown(covariate.categories[category]), shown(covariate.name)));
    roster.doubts.push_back(lone.problems.back());
  }
}

}  // namespace

void settle_covariates(Roster& roster, const DatasetRequest& request) {
  const bool fit = request.purpose == Purpose::fit;
  if (roster.covariates.size() != request.data.covariates.size() && !request.data.covariates.empty()) {
    throw Error(fmt::format("The covariates {} need a manifest that has those columns.",
                            fmt::join(request.data.covariates, ", ")));
  }
  for (RosterEntry& entry : roster.entries) entry.covariate_cells.resize(roster.covariates.size());
  for (size_t index = 0; index < roster.covariates.size(); ++index) {
    Covariate& covariate = roster.covariates[index];
    if (fit) refuse_learned(roster, covariate.name);
    if (fit) covariate.categories = categories_in_training(roster, index, covariate);
    for (RosterEntry& entry : roster.entries) {
      const size_t before = entry.problems.size();
      entry.exam.covariates.resize(index);
      entry.exam.covariates.push_back(read_covariate(entry.covariate_cells[index], covariate, entry));
      // Training does not use the test exams.
      if (!fit || entry.exam.split != Split::test || entry.problems.size() == before) continue;
      roster.doubts.push_back(entry.problems.back());
      entry.problems.pop_back();
    }
    if (fit) doubt_lone_categories(roster, index);
  }
}

}  // namespace mri
