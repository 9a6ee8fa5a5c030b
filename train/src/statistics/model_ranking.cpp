#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "mri/base/error.h"
#include "mri/train/ranking.h"
#include "mri/train/target_kinds.h"
#include "train/src/statistics/headlines.h"
#include "train/src/statistics/paired.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

void name_unmatched(const std::vector<std::string>& ids, const std::string& has, const std::string& lacks, Log& log) {
  constexpr size_t most_shown = 50;
  if (ids.empty()) return;
  log.warn(fmt::format("Left out, since {} has them and {} does not ({}): {}{}", has, lacks, ids.size(),
                       fmt::join(ids | std::views::take(most_shown) | std::views::transform(shown), ", "),
                       ids.size() > most_shown ? ", and more, which --json lists" : ""));
}

void name_lost_targets(const Predictions& ours, const Comparison& comparison, const std::string& other, Log& log) {
  for (const std::string& label : ours.labels) {
    if (!find_name(comparison.shared.labels, label))
      log.warn(fmt::format("Label {} is left out, since {} lacks it.", shown(label), other));
  }
  for (const std::string& name : outcome_names(ours)) {
    if (!find_name(outcome_names(comparison.shared), name))
      log.warn(fmt::format("Outcome {} is left out, since {} lacks it.", shown(name), other));
  }
}

void name_lost_targets(const Segmentations& ours, const MaskComparison& comparison, const std::string& other,
                       Log& log) {
  for (size_t number = 0; number < ours.classes.size(); ++number) {
    if (comparison.classes[number].empty())
      log.warn(fmt::format("Class {} is not compared, since {} lacks it.", shown(ours.classes[number]), other));
  }
}

template <class Table>
Table narrowed(const std::vector<NamedTable<Table>>& models, Log& log) {
  Table shared = models.at(0).table;
  for (size_t place = 1; place < models.size(); ++place) {
    const auto& [name, table] = models[place];
    try {
      auto comparison = compare(shared, table);
      name_unmatched(comparison.only_ours, models[0].name, name, log);
      name_unmatched(comparison.only_other, name, place == 1 ? models[0].name : "another table", log);
      name_lost_targets(shared, comparison, name, log);
      // With several, a caveat must say whose it is.
      for (size_t own = 0; models.size() > 2 && own < table.caveats.size(); ++own)
        comparison.shared.caveats[shared.caveats.size() + own] = fmt::format("Of {}: {}", name, table.caveats[own]);
      shared = std::move(comparison.shared);
    } catch (const Error& error) {
      throw Error(fmt::format("Against {}: {}", name, error.what()));
    }
  }
  return shared;
}

void correct_by_holm(std::vector<RankedModel>& models) {
  std::vector<RankedModel*> tested;
  for (RankedModel& model : models) {
    if (model.p_value) tested.push_back(&model);
  }
  std::ranges::sort(tested, {}, &RankedModel::p_value);
  double highest = 0;
  for (size_t place = 0; place < tested.size(); ++place) {
    highest = std::max(highest, static_cast<double>(tested.size() - place) * *tested[place]->p_value);
    tested[place]->p_holm = std::min(highest, 1.0);
  }
}

// By the paired differences, so that ranks and tests agree. A mean Dice leaves out exams that the test counts.
void put_in_order(std::vector<RankedModel>& models, bool higher_is_better) {
  const auto shortfall = [&, first = models.front().name](const RankedModel& model) {
    if (model.name == first && model.figure.value) return 0.0;
    return model.difference.value ? (higher_is_better ? 1 : -1) * *model.difference.value : HUGE_VAL;
  };
  std::ranges::stable_sort(models, {}, shortfall);
  for (size_t place = 1; place < models.size(); ++place) {
    const bool is_tied = shortfall(models[place]) == shortfall(models[place - 1]);
    models[place].rank = is_tied ? models[place - 1].rank : static_cast<int>(place) + 1;
  }
}

// Classes that the first table takes for grades are grades in all.
std::vector<Headline> headlines_of_other(const Predictions& other, const Predictions& shared) {
  Predictions own = compare(other, shared).shared;
  for (Target& target : own.targets) {
    target.ordered = std::ranges::any_of(shared.targets, [&](const Target& ours) {
      return ours.ordered && name_key(ours.name) == name_key(target.name);
    });
  }
  return headlines(own);
}

std::vector<Headline> headlines_of_other(const Segmentations& other, const Segmentations& shared) {
  return headlines(compare(other, shared).shared);
}

template <class Table>
Rankings ranked(const Table& shared, const std::vector<NamedTable<Table>>& models) {
  std::vector<ModelRanking> rankings;
  for (const Headline& own : headlines(shared))
    rankings.push_back({own.target, own.key, {{.name = models.at(0).name, .figure = own.estimate}}});
  std::set<std::string> only_others;
  for (const auto& [name, table] : models | std::views::drop(1)) {
    const std::vector<Headline> theirs = headlines_of_other(table, shared);
    const auto comparison = compare(shared, table);
    only_others.insert(comparison.only_other.begin(), comparison.only_other.end());
    for (const FigureDifference& gap : headline_differences(comparison)) {
      const auto same =
          std::ranges::find(theirs, name_key(gap.name), [](const Headline& own) { return name_key(own.target); });
      const auto ranking = std::ranges::find(rankings, gap.name, &ModelRanking::target);
      if (ranking == rankings.end()) continue;
      ranking->models.push_back(
          {name, 1, same == theirs.end() ? Estimate{gap.other} : same->estimate, gap.difference, gap.p_value});
      ranking->higher_is_better = gap.higher_is_better;
    }
  }
  std::erase_if(rankings, [](const ModelRanking& ranking) { return ranking.models.size() < 2; });
  for (ModelRanking& ranking : rankings) {
    correct_by_holm(ranking.models);
    put_in_order(ranking.models, ranking.higher_is_better);
  }
  const std::vector<std::string> only_first = pair_by_id(models[0].table.exams, shared.exams).only_ours;
  for (const std::string& id : only_first) only_others.erase(id);
  return {rankings, only_first, {only_others.begin(), only_others.end()}};
}

}  // namespace

Predictions shared_by_all(const std::vector<NamedTable<Predictions>>& models, Log& log) {
  return narrowed(models, log);
}

Segmentations shared_by_all(const std::vector<NamedTable<Segmentations>>& models, Log& log) {
  return narrowed(models, log);
}

Rankings rank_models(const Predictions& shared, const std::vector<NamedTable<Predictions>>& models) {
  return ranked(shared, models);
}

Rankings rank_models(const Segmentations& shared, const std::vector<NamedTable<Segmentations>>& models) {
  return ranked(shared, models);
}

}  // namespace mri
