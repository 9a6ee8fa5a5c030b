// What facts about the scans score without a look at the pictures. Each is learned as the model was: for every fold,
// from the exams that trained it.

#include <algorithm>
#include <cmath>

#include "train/src/report/sections.h"
#include "train/src/statistics/auc.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/layouts/folds.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

struct ScanTraits {
  double depth = 0;
  double voxels = 0;
  std::string scanner;
  std::string series;  // a mark for each, of whether it is there
};

ScanTraits scan_traits(const std::vector<CachedStack>& stacks) {
  ScanTraits traits;
  for (const CachedStack& stack : stacks) {
    traits.series += stack.depth > 0 ? '+' : '-';
    if (stack.depth == 0) continue;
    const CacheEntry entry = entry_of(stack);
    traits.depth += stack.depth;
    traits.voxels += static_cast<double>(entry.provenance.source.voxel_count());
    if (traits.scanner.empty()) traits.scanner = entry.remarks.scanner;
  }
  return traits;
}

class Baselines {
 public:
  explicit Baselines(const Dataset& dataset)
      : exams_(dataset.manifest.exams), traits_(exams_.size()), patients_(number_patients(exams_)) {
    std::ranges::transform(dataset.stacks, traits_.begin(), scan_traits);
    const std::vector<int> train = exams_in(dataset.manifest, Split::train);
    for (const int fold : folds_of(dataset.manifest)) {
      Part& part = parts_.emplace_back();
      for (const int exam : train) (exams_[exam].fold == fold ? part.valid : part.train).push_back(exam);
    }
    if (parts_.empty()) parts_.push_back({train, exams_in(dataset.manifest, Split::valid)});
  }

  [[nodiscard]] bool varies(std::string ScanTraits::* kind) const {
    return std::ranges::count(traits_, traits_.front().*kind, kind) < std::ssize(traits_);
  }

  // Turned so that more means positive in the training exams.
  [[nodiscard]] Estimate by_amount(size_t label, double ScanTraits::* amount) const {
    return validate(label, [&](const std::vector<int>& train) -> Scorer {
      const Ranking seen(cases_of(train, label, 0, [&](const ScanTraits& traits) { return traits.*amount; }));
      const double sign = seen.has_pairs() && Auc(seen).value < 0.5 ? -1 : 1;
      return [=](const ScanTraits& traits) { return sign * (traits.*amount); };
    });
  }

  // By how much more often than all training exams those of the same kind are positive.
  [[nodiscard]] Estimate by_kind(size_t label, std::string ScanTraits::* kind) const {
    return validate(label, [&](const std::vector<int>& train) -> Scorer {
      std::map<std::string, std::array<double, 2>> sums;
      std::array<double, 2> all{};
      for (const int exam : train) {
        const float truth = exams_[exam].labels[label];
        if (std::isnan(truth)) continue;
        for (auto* sum : {&sums[traits_[exam].*kind], &all}) *sum = {(*sum)[0] + truth, (*sum)[1] + 1};
      }
      return [=](const ScanTraits& traits) {
        const auto own = sums.find(traits.*kind);
        return own == sums.end() ? 0 : own->second[0] / own->second[1] - all[0] / all[1];
      };
    });
  }

 private:
  struct Part {
    std::vector<int> train, valid;
  };
  using Scorer = std::function<double(const ScanTraits&)>;

  [[nodiscard]] std::vector<Ranking::Case> cases_of(const std::vector<int>& exams, size_t label, int fold,
                                                    const Scorer& scorer) const {
    std::vector<Ranking::Case> cases;
    for (const int exam : exams) {
      const float truth = exams_[exam].labels[label];
      if (is_positive(truth) || is_negative(truth))
        cases.push_back({fold, {scorer(traits_[exam]), 0}, 0, patients_[exam], is_positive(truth)});
    }
    return cases;
  }

  [[nodiscard]] Estimate validate(size_t label, const std::function<Scorer(const std::vector<int>&)>& learn) const {
    std::vector<Ranking::Case> cases;
    for (int fold = 0; fold < std::ssize(parts_); ++fold)
      std::ranges::copy(cases_of(parts_[fold].valid, label, fold, learn(parts_[fold].train)),
                        std::back_inserter(cases));
    LabelScore result;
    if (const Ranking ranking(std::move(cases)); ranking.has_pairs()) estimate_auc(ranking, result);
    return result.auc;
  }

  const std::vector<Exam>& exams_;
  std::vector<ScanTraits> traits_;
  std::vector<int> patients_;
  std::vector<Part> parts_;
};

}  // namespace

Json score_baselines(const Dataset& dataset, const Predictions& predictions) {
  const Baselines baselines(dataset);
  Cells head = {"Label", "The model", "Depth alone", "Size alone", "Scanner alone"};
  if (baselines.varies(&ScanTraits::series)) head.emplace_back("Missing series alone");
  std::vector<TableRow> rows;
  for (const LabelScore& model : score(predictions)) {
    const size_t label = rows.size();
    rows.push_back({model.label, figure_cell(model.auc), figure_cell(baselines.by_amount(label, &ScanTraits::depth)),
                    figure_cell(baselines.by_amount(label, &ScanTraits::voxels)),
                    baselines.varies(&ScanTraits::scanner) ? figure_cell(baselines.by_kind(label, &ScanTraits::scanner))
                                                           : TableCell("no two scanners")});
    if (baselines.varies(&ScanTraits::series))
      rows.back().push_back(figure_cell(baselines.by_kind(label, &ScanTraits::series)));
  }
  return Json::array({table_of("baselines", "AUC without a look at the pictures", head, rows)});
}

}  // namespace mri
