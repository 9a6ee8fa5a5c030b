#include "train/src/run/exchanged_series.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "train/src/statistics/pair_order.h"

namespace mri {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PairOrder, scales, weights, mean, deviation, examples)

namespace {

// Stored weights refer to these measures by their place. To change them, give the summary another key.
struct Appearance {
  std::vector<double> measures;
  std::vector<double> standardised;  // a sample of its voxels, at the same places in every stack of an exam
};

void add_histogram_measures(std::vector<double> values, double mean, std::vector<double>& measures) {
  constexpr std::array shares = {0.002, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.998};
  std::ranges::sort(values);
  const auto last = std::ssize(values) - 1;
  const auto first_of_body = std::min(last, std::ranges::upper_bound(values, mean / 2) - values.begin());
  const auto quantile = [&](int64_t first, double share) {
    return values[first + std::llround(share * static_cast<double>(last - first))];
  };
  const auto of_body = [&](double share) { return quantile(first_of_body, share); };
  for (const double share : shares) {
    const double from_middle = (of_body(share) - of_body(0.5)) / (of_body(0.85) - of_body(0.15) + 0.01);
    measures.insert(measures.end(), {quantile(0, share), of_body(share), std::asinh(from_middle)});
  }
}

// Its histogram, how rough it is, and which ninths of a slice are bright.
Appearance appearance_of(const CachedStack& stack) {
  if (stack.depth == 0) return {};
  constexpr int64_t slices = 12;
  const int64_t size = stack.size, lines = std::min<int64_t>(size, 40);
  const MappedStack mapped(stack);
  const auto place = [](int64_t step, int64_t steps, int64_t length) { return (2 * step + 1) * length / (2 * steps); };
  const auto value_at = [&](int64_t voxel) {
    return std::clamp(static_cast<double>(mapped.stored(voxel)) * stack.scale + stack.offset, -0.5, 2.0);
  };
  std::vector<double> values;
  std::array<double, 9> ninths{}, counts{};
  double roughness = 0;
  for (int64_t line = 0; line < slices * lines; ++line) {
    const int64_t row = line % lines;
    const int64_t first = (place(line / lines, slices, stack.depth) * size + place(row, lines, size)) * size;
    for (int64_t column = 0; column < lines; ++column) {
      const int64_t across = place(column, lines, size), ninth = 3 * (3 * row / lines) + 3 * column / lines;
      values.push_back(value_at(first + across));
      roughness += std::abs(values.back() - value_at(first + std::min(across + 1, size - 1)));
      ninths.at(ninth) += values.back();
      ++counts.at(ninth);
    }
  }
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  const double deviation = std::sqrt(std::max(0.0, squares - mean * mean)) + 1e-6;
  std::vector<double> measures = {deviation, std::log(roughness / count / deviation + 1e-3)};
  for (size_t ninth = 0; ninth < ninths.size(); ++ninth)
    measures.push_back((ninths.at(ninth) / counts.at(ninth) - mean) / deviation);
  add_histogram_measures(values, mean, measures);
  for (double& value : values) value = (value - mean) / deviation;
  return {measures, values};
}

// Each changes its sign when the two are exchanged. The last three see what is bright in just one, as after contrast.
std::vector<double> differences_between(const Appearance& one, const Appearance& two) {
  std::vector<double> found(one.measures.size());
  std::ranges::transform(one.measures, two.measures, found.begin(), std::minus{});
  const auto count = static_cast<double>(one.standardised.size());
  double gap2 = 0, sum2 = 0, gap3 = 0, gap_sum2 = 0, gap3_sum = 0;
  for (size_t voxel = 0; voxel < one.standardised.size(); ++voxel) {
    const double first = one.standardised[voxel], second = two.standardised[voxel];
    const double gap = first - second, sum = first + second;
    gap2 += gap * gap;
    sum2 += sum * sum;
    gap3 += gap * gap * gap;
    gap_sum2 += gap * sum * sum;
    gap3_sum += gap * gap * gap * sum;
  }
  const double gap = std::sqrt(gap2 / count) + 1e-6, sum = std::sqrt(sum2 / count) + 1e-6;
  for (const double moment :
       {gap3 / (gap * gap * gap), gap_sum2 / (gap * sum * sum), gap3_sum / (gap * gap * gap * sum)})
    found.push_back(std::asinh(moment / count));
  return found;
}

std::vector<Appearance> appearances_of(const std::vector<CachedStack>& stacks) {
  std::vector<Appearance> all(stacks.size());
  std::ranges::transform(stacks, all.begin(), appearance_of);
  return all;
}

// Spread over the table, and one for each patient, or a score with one left out would not be that of a new exam.
std::vector<int> exams_to_compare(const Dataset& dataset) {
  constexpr size_t most = 100;
  std::set<std::string> patients;
  std::vector<int> exams = exams_in(dataset.manifest, Split::train);
  std::erase_if(exams, [&](int exam) {
    return std::ranges::count_if(dataset.stacks[exam], &CachedStack::depth) < 2 ||
           !patients.insert(dataset.manifest.exams[exam].patient).second;
  });
  std::vector<int> chosen(std::min(most, exams.size()));
  for (size_t step = 0; step < chosen.size(); ++step) chosen[step] = exams[step * exams.size() / chosen.size()];
  return chosen;
}

}  // namespace

std::vector<nlohmann::json> summarise_series_pairs(const Dataset& dataset) {
  const size_t count = dataset.manifest.series.size();
  std::vector<std::vector<std::vector<double>>> differences(count * count);
  for (const int exam : exams_to_compare(dataset)) {
    const std::vector<Appearance> own = appearances_of(dataset.stacks[exam]);
    for (size_t one = 0; one < count; ++one) {
      for (size_t two = one + 1; two < count; ++two) {
        if (own[one].measures.empty() || own[two].measures.empty()) continue;
        differences[one * count + two].push_back(differences_between(own[one], own[two]));
      }
    }
  }
  std::vector<nlohmann::json> pairs(count, nlohmann::json::array());
  for (size_t pair = 0; pair < differences.size(); ++pair) {
    if (const std::optional<PairOrder> order = learn_order(differences[pair]))
      pairs[pair / count].push_back({{"series", pair % count}, {"order", *order}});
  }
  return pairs;
}

std::vector<std::array<size_t, 2>> find_exchanged_series(const std::vector<nlohmann::json>& pairs,
                                                         const std::vector<CachedStack>& stacks) {
  if (std::ranges::all_of(pairs, &nlohmann::json::empty)) return {};
  const std::vector<Appearance> own = appearances_of(stacks);
  std::vector<std::array<size_t, 2>> exchanged;
  for (size_t one = 0; one < pairs.size(); ++one) {
    for (const nlohmann::json& pair : pairs[one]) {
      const size_t two = pair.at("series");
      if (own.at(one).measures.empty() || own.at(two).measures.empty()) continue;
      if (pair.at("order").get<PairOrder>().is_reversed(differences_between(own[one], own[two])))
        exchanged.push_back({one, two});
    }
  }
  return exchanged;
}

}  // namespace mri
