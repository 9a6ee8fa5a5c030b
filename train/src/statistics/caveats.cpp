#include "train/src/statistics/caveats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "mri/train/target_kinds.h"
#include "train/src/statistics/intervals.h"
#include "volumes/internal/layouts/patients.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

constexpr size_t most_named = 5;

// From the gravest down. {} stands for the number of exams.
constexpr std::array<std::pair<std::string_view, std::string_view>, 11> sentences = {{
    {caveat::trained_on,
     "The run trained on {} of these exams, so figures from them are too good. Choose others, as with --split test."},
    {caveat::first_weights_trained_on,
     "The first weights (--weights) were trained on {} of these exams, or on their patients. That is a leak, so "
     "figures from them are too good. Start from weights that never saw them."},
    {caveat::known_patient, "{} of these exams are new, but name a patient that the run trained or validated on."},
    {caveat::maybe_trained_on,
     "Without the run's folder there is no telling which exams these weights trained on. Figures from those are too "
     "good."},
    {caveat::missing_series,
     "Which series are missing predicts a label in this data, so these figures may owe nothing to the pictures."},
    {caveat::centred_on_truth,
     "These exams were centred on their own masks (--crop-to mask), which tells the network where to look. For a fair "
     "figure, centre them by a run."},
    {caveat::helped_centre,
     "The run that centres the scans (--crop-to) trained on {} of these exams, so it finds them too well."},
    {caveat::validated_on,
     "{} of these exams were the run's validation exams, which set its calibration and thresholds, and may have chosen "
     "its best epoch."},
    {caveat::chose_epoch,
     "These figures come from the exams that also chose the best epoch, so they are optimistic. Report a test split, "
     "or train with --keep last and no --patience."},
    {caveat::chose_first_weights,
     "{} of these exams chose the epoch or the learning rate of the first weights (--weights), so figures from them "
     "are optimistic."},
    {caveat::steered_rate, "These figures come from the exams that also steered the learning rate."},
}};

std::string first_few(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format(
      "{}{}", fmt::join(items | std::views::take(most_named), separator),
      items.size() > most_named ? fmt::format("{}and {} more", separator, items.size() - most_named) : "");
}

// Such as "5 positive exams of 4 patients". Empty if there are enough, or none to give a figure.
std::string too_few(const std::vector<double>& exams_by_patient, std::string_view kind) {
  const double effective = effective_count(exams_by_patient);
  if (effective == 0 || effective > least_patients - 1e-9) return "";
  double exams = 0, patients = 0;
  for (const double own : exams_by_patient) {
    exams += own;
    patients += own > 0 ? 1 : 0;
  }
  const bool uneven = patients >= least_patients;
  return fmt::format("{} {} of {} patients{}", exams, kind, patients,
                     uneven ? fmt::format(", so uneven in their exams that they count as {:.1f}", effective) : "");
}

std::string too_few(const Ranking& ranking) {
  const std::string positives = too_few(ranking.exams_by_patient(true), "positive exams");
  return positives.empty() ? too_few(ranking.exams_by_patient(false), "negative exams") : positives;
}

std::string too_few(const Predictions& table, size_t outcome, const std::vector<int>& rows) {
  const TargetKind& kind = target_kinds().at(table.outcomes[outcome].kind);
  const std::vector<OutcomeCase> cases = outcome_cases(table, outcome, rows);
  std::vector<double> exams(count_patients(cases));
  for (const OutcomeCase& one : cases) exams[one.patient] += kind.informs == nullptr || kind.informs(one.truth) ? 1 : 0;
  return too_few(exams, kind.informing);
}

void add_too_few(std::vector<std::string>& caveats, const std::vector<std::string>& faults) {
  if (faults.empty()) return;
  caveats.push_back(fmt::format("Too few patients for intervals and p-values that can be relied on: {}. They need {}.",
                                first_few(faults, "; "), least_patients));
}

void add_design_caveats(const ScoredTable& table, std::vector<std::string>& caveats) {
  const Predictions& given = table.given();
  std::vector<std::string> faults;
  for (size_t label = 0; label < given.labels.size(); ++label) {
    const Ranking ranking = table.ranking(label);
    const std::string name = shown(given.labels[label]);
    if (const std::string fault = too_few(ranking); !fault.empty())
      faults.push_back(fmt::format("{} has {}", name, fault));
    if (!ranking.has_pairs()) continue;
    size_t unpaired = 0;
    for (const Cases fold : ranking.folds()) unpaired += std::ranges::min(count_sides(fold)) == 0 ? fold.size() : 0;
    if (table.is_pooled(label)) {
      caveats.push_back(fmt::format(
          "No fold has both classes of {}, so its AUC compares the scores of different models, which biases it.",
          name));
    } else if (unpaired > 0) {
      caveats.push_back(fmt::format("The AUC of {} leaves out {} exams, whose folds have one class.", name, unpaired));
    }
  }
  for (size_t outcome = 0; outcome < given.outcomes.size(); ++outcome) {
    if (const std::string fault = too_few(given, outcome, every_row(given)); !fault.empty())
      faults.push_back(fmt::format("{} has {}", shown(given.outcomes[outcome].name()), fault));
  }
  add_too_few(caveats, faults);
  for (size_t group = 0; group < given.groups.size(); ++group) {
    std::vector<std::string> small;
    for (const auto& [value, rows] : rows_by_group(given, group)) {
      const auto lacks = [&](size_t label) { return !too_few(table.ranking(label, rows)).empty(); };
      const auto lacks_exams = [&](size_t outcome) { return !too_few(given, outcome, rows).empty(); };
      if (std::ranges::any_of(std::views::iota(size_t{0}, given.labels.size()), lacks) ||
          std::ranges::any_of(std::views::iota(size_t{0}, given.outcomes.size()), lacks_exams))
        small.push_back(shown(value));
    }
    if (small.empty()) continue;
    caveats.push_back(fmt::format("By {}, too few patients of a class for intervals that can be relied on in: {}.",
                                  given.groups[group], first_few(small, ", ")));
  }
}

void add_fold_caveats(const ScoredTable& table, std::vector<std::string>& caveats) {
  const Predictions& given = table.given();
  std::vector<int> fold_of(given.exams.size(), -1);
  std::map<int, std::string> split;
  for (const int row : every_row(given)) {
    const int earlier = std::exchange(fold_of[table.patient(row)], table.fold(row));
    if (earlier >= 0 && earlier != table.fold(row)) split.emplace(table.patient(row), shown(given.exams[row].patient));
  }
  if (!split.empty()) {
    const auto names = std::views::values(split);
    caveats.push_back(
        fmt::format("Some patients are in several folds, which is a leak, so the figures are too good: {}.",
                    first_few({names.begin(), names.end()}, ", ")));
  }
  if (table.replaced_probabilities()) {
    caveats.emplace_back(
        "The table's probabilities may have been calibrated on their own folds. These figures come from its logits, "
        "with each fold calibrated on the others.");
  }
}

bool thresholds_flatter(const ScoredTable& table) {
  const Predictions& given = table.given();
  const auto is_chosen = [&](size_t label) {
    return !table.follows_class(label) &&
           (given.rules.empty() || given.rules[label].kind != ThresholdRule::Kind::fixed);
  };
  return !table.is_cross_fitted() && given.thresholds.empty() &&
         std::ranges::any_of(std::views::iota(size_t{0}, given.labels.size()), is_chosen);
}

// A reader makes absent logits from the probabilities, and those cannot undo their calibration.
bool calibration_flatters(const ScoredTable& table) {
  const Predictions& given = table.given();
  const auto lacks_logits = [&](size_t label) {
    const auto is_made = [&](int row) { return given.logits[row][label] == logit_of(given.probabilities[row][label]); };
    return std::ranges::all_of(every_row(given), is_made);
  };
  return table.is_cross_fitted() && !table.has_folds() && !given.from_validation &&
         std::ranges::any_of(std::views::iota(size_t{0}, given.labels.size()), lacks_logits);
}

}  // namespace

std::vector<std::string> explain_notes(const std::vector<Exam>& exams, const ExamNotes& notes) {
  std::map<std::string_view, int> counts;
  std::vector<std::string> outside;
  for (const Exam& exam : exams) {
    const auto note = notes.find(exam.id);
    if (note == notes.end()) continue;
    for (const std::string& name : note->second.caveats) ++counts[name];
    if (!note->second.outside_training.empty())
      outside.push_back(fmt::format("exam {} has {:?}", shown(exam.id), note->second.outside_training));
  }
  // It is true of the table's probabilities, but figures do not use those.
  counts.erase(caveat::fitted_calibration);
  std::vector<std::string> result;
  for (const auto& [name, sentence] : sentences) {
    if (const auto count = counts.extract(name)) result.push_back(fmt::format(fmt::runtime(sentence), count.mapped()));
  }
  for (const auto& [name, count] : counts | std::views::take(most_named))
    result.push_back(fmt::format("{} of these exams have the caveat {}.", count, shown(name)));
  if (!outside.empty()) {
    result.push_back(fmt::format(
        "{} of these exams lie outside what the model trained on, so their predictions may mean nothing: {}.",
        outside.size(), first_few(outside, "; ")));
  }
  return result;
}

std::vector<std::string> explain_empty_cells(const Predictions& table) {
  std::vector<std::string> gaps;
  for (size_t index = 0; index < table.outcomes.size(); ++index) {
    const Outcome& outcome = table.outcomes[index];
    const TargetKind& kind = target_kinds().at(outcome.kind);
    const auto count_empty = [&](size_t part) {
      return std::ranges::count_if(table.predicted, [&](const auto& own) { return std::isnan(own[index].at(part)); });
    };
    if (kind.has_interval && count_empty(1) > 0) {
      gaps.push_back(
          fmt::format("{} exams have no interval for {}: that takes nine validation exams of other patients.",
                      count_empty(1), shown(outcome.name())));
    }
    for (size_t time = 0; time < outcome.times.size(); ++time) {
      if (const auto empty = count_empty(kind.predicted_columns.size() + time); empty > 0) {
        gaps.push_back(
            fmt::format("--times {} is past the longest follow-up of {} in training, so {} exams have no value for it.",
                        outcome.times[time], shown(outcome.name()), empty));
      }
    }
  }
  return gaps;
}

std::vector<std::string> caveats_of(const ScoredTable& table) {
  std::vector<std::string> caveats = table.given().caveats;
  if (thresholds_flatter(table)) {
    caveats.emplace_back(
        "Thresholds were chosen on these very exams, which flatters sensitivity, specificity, PPV and NPV. Pass "
        "--validation or --threshold.");
  }
  if (calibration_flatters(table)) {
    caveats.emplace_back(
        "The probabilities were calibrated on these very exams, which flatters every figure but the AUC and the "
        "average precision. Keep the table's _logit columns.");
  }
  if (table.has_folds()) add_fold_caveats(table, caveats);
  add_design_caveats(table, caveats);
  return caveats;
}

std::vector<std::string> caveats_of(const Predictions& predictions) { return caveats_of(ScoredTable(predictions)); }

std::vector<std::string> caveats_of(const Segmentations& segmentations) {
  const std::vector<int> patient_of = number_patients(segmentations.exams);
  std::vector<std::string> faults;
  for (size_t number = 0; number < segmentations.classes.size(); ++number) {
    std::vector<double> exams(patient_of.size());
    for (size_t row = 0; row < exams.size(); ++row) exams[patient_of[row]] += segmentations.dice[row][number] ? 1 : 0;
    if (const std::string fault = too_few(exams, "exams"); !fault.empty())
      faults.push_back(fmt::format("class {} has {}", segmentations.classes[number], fault));
  }
  std::vector<std::string> caveats = segmentations.caveats;
  add_too_few(caveats, faults);
  for (const ClassScore& one : score(segmentations)) {
    if (one.one_sided == 0) continue;
    caveats.push_back(
        fmt::format("HD95 of class {} leaves out {} of {} exams, in which only the mask or only the prediction has it. "
                    "Dice counts them as 0.",
                    one.name, one.one_sided, one.exams));
  }
  return caveats;
}

}  // namespace mri
