#include "volumes/internal/layouts/folds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/internal/hash.h"
#include "base/internal/letter_case.h"
#include "mri/base/error.h"
#include "volumes/internal/layouts/targets.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// Negatives, then positives.
using Sides = std::array<int, 2>;

// The labels by the size of their smaller class, each with that class.
std::vector<std::pair<size_t, size_t>> rare_classes(const std::vector<Exam*>& exams, const Strata& strata) {
  const std::vector<std::string>& labels = strata.names();
  std::vector<std::tuple<int, std::string, size_t, size_t>> ranked;
  for (size_t label = 0; label < labels.size(); ++label) {
    const Sides sides = strata.count_sides(exams, label);
    ranked.emplace_back(std::ranges::min(sides), signless_key(labels[label]), label, sides[1] <= sides[0] ? 1 : 0);
  }
  std::ranges::sort(ranked);
  std::vector<std::pair<size_t, size_t>> classes;
  classes.reserve(ranked.size());
  for (const auto& [count, name, label, side] : ranked) classes.emplace_back(label, side);
  return classes;
}

// Each patient in turn goes to the fold that has least of what they bring, with rare classes weighing most.
void deal_patients(const std::vector<Exam*>& exams, const Strata& strata, int folds) {
  const std::vector<std::string>& labels = strata.names();
  std::vector<Sides> totals;
  totals.reserve(labels.size());
  for (size_t label = 0; label < labels.size(); ++label) totals.push_back(strata.count_sides(exams, label));
  std::vector<std::vector<double>> held(folds, std::vector<double>(2 * labels.size() + 1));
  for (const std::vector<Exam*>& patient : line_up_patients(exams, strata)) {
    std::vector<double> shares{static_cast<double>(patient.size()) / static_cast<double>(exams.size())};
    for (size_t label = 0; label < labels.size(); ++label) {
      const Sides sides = strata.count_sides(patient, label);
      for (const size_t side : {0, 1}) shares.push_back(sides.at(side) / std::max(1.0, 1.0 * totals[label].at(side)));
    }
    const auto emptiest = std::ranges::min_element(held, {}, [&](const std::vector<double>& fold) {
      return std::inner_product(fold.begin(), fold.end(), shares.begin(), 0.0);
    });
    std::ranges::transform(*emptiest, shares, emptiest->begin(), std::plus{});
    for (Exam* exam : patient) exam->fold = static_cast<int>(emptiest - held.begin());
  }
}

void check_given_folds(const std::vector<Exam*>& exams, const std::vector<int>& given, int folds,
                       const std::string& column) {
  std::map<std::string_view, const Exam*> first_of_patient;
  std::string faults;
  for (const Exam* exam : exams) {
    if (!exam->fold) {
      faults += fmt::format("\n  exam {} has no fold.", shown(exam->id));
    } else if (const Exam* first = first_of_patient.emplace(exam->patient, exam).first->second;
               first->fold != exam->fold) {
      faults += fmt::format("\n  patient {} is in fold {} (exam {}) and in fold {} (exam {}).", shown(exam->patient),
                            fold_label(*first), shown(first->id), fold_label(*exam), shown(exam->id));
    }
  }
  if (!faults.empty())
    throw Error(fmt::format("The column {} must give each patient one fold:{}", shown(column.empty() ? "fold" : column),
                            faults));
  if (!column.empty() && given.size() < 2)
    throw Error(fmt::format("--folds {} needs two values or more in that column.", column));
  if (column.empty() && std::ssize(given) != folds) {
    throw Error(fmt::format("--folds is {}, but the column \"fold\" has {}: {}. Pass --folds {}, or remove the column.",
                            folds, given.size(), fmt::join(given, ", "), given.size()));
  }
}

void check_classes(const std::vector<Exam*>& exams, const Manifest& manifest, const Strata& strata, int folds) {
  const std::vector<std::string>& labels = manifest.labels;
  std::map<int, std::vector<Exam*>> by_fold;
  for (Exam* exam : exams) by_fold[*exam->fold].push_back(exam);
  if (std::ssize(by_fold) < folds)
    throw Error(fmt::format("{} patients are too few for {} folds. Lower --folds.", by_fold.size(), folds));
  for (size_t label = 0; label < labels.size(); ++label) {
    // A rare grade is learned from its neighbours.
    if (is_grade(manifest.targets, label)) continue;
    for (const auto& [fold, members] : by_fold) {
      if (std::ranges::min(strata.count_sides(members, label)) > 0) continue;
      Sides patients{};
      for (const std::vector<Exam*>& patient : line_up_patients(exams, strata)) {
        for (const size_t side : {0, 1}) patients.at(side) += strata.count_sides(patient, label).at(side) > 0 ? 1 : 0;
      }
      const Sides all = strata.count_sides(exams, label);
      throw Error(fmt::format(
          "Label {} has too few exams of a class for {} folds: {} positive (of {} patients) and {} negative (of {}), "
          "which leaves fold {} with one class. Lower --folds, or leave the label out with --task.",
          shown(labels[label]), folds, all[1], patients[1], all[0], patients[0], fold));
    }
  }
}

// A site with one class is still predicted, and teaches the other sites' models.
void check_held_out_values(const std::vector<Exam*>& exams, const Manifest& manifest, const Strata& strata,
                           const std::string& column, Log& log) {
  std::map<std::string, std::vector<Exam*>> by_name;
  for (Exam* exam : exams) by_name[fold_label(*exam)].push_back(exam);
  std::vector<std::string> told;
  for (const auto& [name, members] : by_name) {
    told.push_back(fmt::format("{} ({} exams)", name, members.size()));
    for (size_t label = 0; label < manifest.labels.size(); ++label) {
      const Sides own = strata.count_sides(members, label), all = strata.count_sides(exams, label);
      if (is_grade(manifest.targets, label)) continue;
      if (own[0] == all[0] || own[1] == all[1]) {
        throw Error(
            fmt::format("Without {} {}, label {} has one class, so nothing could be learned. Join some values of that "
                        "column, or let --folds N deal the patients without it.",
                        column, shown(name), shown(manifest.labels[label])));
      }
      if (std::ranges::min(own) == 0)
        log.warn(fmt::format("In {} {}, label {} has one class. Its exams are predicted, but have no AUC of their own.",
                             column, shown(name), shown(manifest.labels[label])));
    }
  }
  if (column != "fold") log.note(fmt::format("Folds: one {} is held out at a time: {}", column, fmt::join(told, ", ")));
}

}  // namespace

std::vector<NamedFold> number_folds(const std::vector<std::string_view>& cells) {
  const auto as_fold = [](std::string_view cell) {
    const std::optional<double> number = parse_number(cell);
    const bool fits = number >= 0.0 && number < 1000.0 && *number == std::floor(*number);
    return fits ? std::optional(static_cast<int>(*number)) : std::nullopt;
  };
  const auto key_of = [](std::string_view cell) { return caseless(name_key(cell)); };
  std::map<std::string_view, NamedFold> by_cell;
  std::map<std::u32string, NamedFold> named;
  for (const std::string_view cell : cells) {
    if (by_cell.try_emplace(cell).second && !is_unknown(cell))
      named.try_emplace(key_of(cell), as_fold(cell), std::string(trimmed(cell)));
  }
  const bool numbers = std::ranges::all_of(named, [](const auto& fold) { return fold.second.number.has_value(); });
  int next = 0;
  for (auto& [key, fold] : named) fold = numbers ? NamedFold{fold.number, ""} : NamedFold{next++, fold.name};
  for (auto& [cell, fold] : by_cell) fold = is_unknown(cell) ? NamedFold() : named.at(key_of(cell));
  std::vector<NamedFold> folds;
  folds.reserve(cells.size());
  for (const std::string_view cell : cells) folds.push_back(by_cell.at(cell));
  return folds;
}

std::string fold_label(const Exam& exam) {
  return !exam.fold ? "" : exam.fold_name.empty() ? std::to_string(*exam.fold) : exam.fold_name;
}

std::vector<std::vector<Exam*>> line_up_patients(const std::vector<Exam*>& exams, const Strata& strata) {
  const auto classes = rare_classes(exams, strata);
  std::map<std::string_view, std::vector<Exam*>> patients;
  for (Exam* exam : exams) patients[exam->patient].push_back(exam);
  std::vector<std::tuple<std::string, uint64_t, std::string_view>> keys;
  for (const auto& [patient, own] : patients) {
    std::string stratum;
    for (const auto& [label, rare] : classes) {
      const Sides sides = strata.count_sides(own, label);
      stratum += sides.at(rare) > 0 ? 'a' : sides.at(1 - rare) > 0 ? 'b' : 'u';
    }
    keys.emplace_back(std::move(stratum), hash_of(patient), patient);
  }
  std::ranges::sort(keys);
  std::vector<std::vector<Exam*>> line;
  line.reserve(keys.size());
  for (const auto& key : keys) line.push_back(patients.at(std::get<2>(key)));
  return line;
}

void assign_folds(Manifest& manifest, int folds, Log& log, const std::string& column) {
  if (folds < 2) throw Error("--folds must be at least 2, or 0 for none.");
  std::vector<Exam*> exams;
  for (Exam& exam : manifest.exams) {
    if (exam.split != Split::test) exams.push_back(&exam);
  }
  const std::vector<int> given = folds_of(manifest);
  const Strata strata(exams, manifest.labels, manifest.outcomes);
  if (given.empty() && column.empty()) {
    deal_patients(exams, strata, folds);
  } else {
    check_given_folds(exams, given, folds, column);
  }
  if (given.empty()) check_classes(exams, manifest, strata, folds);
  if (!given.empty()) check_held_out_values(exams, manifest, strata, column.empty() ? "fold" : column, log);
  if (!column.empty()) return;
  log.note(fmt::format("Folds: {} of {} exams, {}", folds, exams.size(),
                       given.empty() ? "by patient and stratified by label" : "from the column \"fold\""));
}

std::vector<int> folds_of(const Manifest& manifest) {
  std::set<int> folds;
  for (const Exam& exam : manifest.exams) {
    if (exam.fold) folds.insert(*exam.fold);
  }
  return {folds.begin(), folds.end()};
}

}  // namespace mri
