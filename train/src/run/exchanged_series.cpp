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
    const double from_middle = (of_body(share) - of_body(0.5)) / (of_body(0.85) - of_body(0.15) + 0.2);
    measures.insert(measures.end(), {quantile(0, share), of_body(share), std::asinh(from_middle)});
  }
}

// Row by row, at the same shares of every stack's width, height and depth.
struct VoxelSample {
  int64_t lines = 0;           // a slice
  std::vector<double> values;  // as the network sees them
  std::vector<int> stored;
  double roughness = 0;  // the mean step to the next pixel
};

// Each value is the mean of the pixels within `reach`.
VoxelSample sample_of(const CachedStack& stack, int64_t reach) {
  if (stack.depth == 0) return {};
  constexpr int64_t slices = 12;
  const int64_t size = stack.size, lines = std::min<int64_t>(size, 40);
  const MappedStack mapped(stack);
  const auto place = [](int64_t step, int64_t steps, int64_t length) { return (2 * step + 1) * length / (2 * steps); };
  VoxelSample sample{lines, {}, {}};
  for (int64_t point = 0; point < slices * lines * lines; ++point) {
    const int64_t first = place(point / lines / lines, slices, stack.depth) * size * size;
    const int64_t row = place(point / lines % lines, lines, size), column = place(point % lines, lines, size);
    const auto value_at = [&](int64_t down, int64_t across) {
      const int64_t pixel =
          std::clamp<int64_t>(row + down, 0, size - 1) * size + std::clamp<int64_t>(column + across, 0, size - 1);
      return std::clamp(static_cast<double>(mapped.stored(first + pixel)) * stack.scale + stack.offset, -0.5, 3.0);
    };
    double sum = 0;
    for (int64_t down = -reach; down <= reach; ++down) {
      for (int64_t across = -reach; across <= reach; ++across) sum += value_at(down, across);
    }
    sample.values.push_back(sum / static_cast<double>((2 * reach + 1) * (2 * reach + 1)));
    sample.stored.push_back(mapped.stored(first + row * size + column));
    sample.roughness += std::abs(value_at(0, 1) - value_at(0, 0)) / static_cast<double>(slices * lines * lines);
  }
  return sample;
}

// Where a series does not cover the first one's grid, it has its lowest value.
std::vector<bool> covered_by_all(const std::vector<VoxelSample>& samples, size_t points) {
  std::vector<bool> covered(points, true);
  for (const VoxelSample& sample : samples) {
    if (sample.stored.empty()) continue;
    const int lowest = std::ranges::min(sample.stored);
    for (size_t point = 0; point < points; ++point) covered[point] = covered[point] && sample.stored[point] > lowest;
  }
  if (20 * static_cast<size_t>(std::count(covered.begin(), covered.end(), true)) < points) covered.assign(points, true);
  return covered;
}

// Which ninths of a slice are bright, its histogram, and perhaps how rough it is.
Appearance appearance_of(const VoxelSample& sample, const std::vector<bool>& counted, bool with_roughness) {
  if (sample.values.empty()) return {};
  std::vector<double> values;
  std::array<double, 9> ninths{}, counts{};
  for (int64_t point = 0; point < std::ssize(counted); ++point) {
    if (!counted[point]) continue;
    const int64_t row = point / sample.lines % sample.lines, column = point % sample.lines;
    const int64_t ninth = 3 * (3 * row / sample.lines) + 3 * column / sample.lines;
    ninths.at(ninth) += values.emplace_back(sample.values[point]);
    ++counts.at(ninth);
  }
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  const double deviation = std::sqrt(std::max(0.0, squares - mean * mean)) + 1e-6;
  std::vector<double> measures = {deviation};
  for (size_t ninth = 0; ninth < ninths.size(); ++ninth)
    measures.push_back((ninths.at(ninth) - counts.at(ninth) * mean) / deviation * 9 /
                       static_cast<double>(counted.size()));
  add_histogram_measures(values, mean, measures);
  if (with_roughness) measures.push_back(std::log(sample.roughness / deviation + 1e-3));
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

// Channels are interpolated onto the first one's grid, which smooths and crops them whichever series they are. That
// does not change places when two do, so they are all smoothed, compared where all are seen, and only by coarse
// differences.
std::vector<Appearance> appearances_of(const Dataset& dataset, size_t exam) {
  const bool channels = dataset.series_are_channels;
  std::vector<VoxelSample> samples;
  size_t points = 0;
  for (const CachedStack& stack : dataset.stacks[exam])
    points = std::max(points, samples.emplace_back(sample_of(stack, channels ? 1 : 0)).values.size());
  const std::vector<bool> counted = channels ? covered_by_all(samples, points) : std::vector(points, true);
  std::vector<Appearance> all;
  all.reserve(samples.size());
  for (const VoxelSample& sample : samples) all.push_back(appearance_of(sample, counted, !channels));
  return all;
}

struct LearnedPair {
  size_t one, two;
  PairOrder order;
};

OrderSettings settings_for(const Dataset& dataset) {
  return dataset.series_are_channels ? OrderSettings{0.5, 0.05} : OrderSettings{0.01, 0.3};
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
    const std::vector<Appearance> own = appearances_of(dataset, exam);
    for (size_t one = 0; one < count; ++one) {
      for (size_t two = one + 1; two < count; ++two) {
        if (own[one].measures.empty() || own[two].measures.empty()) continue;
        differences[one * count + two].push_back(differences_between(own[one], own[two]));
      }
    }
  }
  std::vector<nlohmann::json> pairs(count, nlohmann::json::array());
  for (size_t pair = 0; pair < differences.size(); ++pair) {
    if (const std::optional<PairOrder> order = learn_order(differences[pair], settings_for(dataset)))
      pairs[pair / count].push_back({{"series", pair % count}, {"order", *order}});
  }
  return pairs;
}

std::vector<std::array<size_t, 2>> find_exchanged_series(const std::vector<nlohmann::json>& pairs,
                                                         const Dataset& dataset, size_t exam) {
  if (std::ranges::all_of(pairs, &nlohmann::json::empty)) return {};
  std::vector<Appearance> own = appearances_of(dataset, exam);
  std::vector<LearnedPair> learned;
  for (size_t one = 0; one < pairs.size(); ++one) {
    for (const nlohmann::json& pair : pairs[one]) {
      const size_t two = pair.at("series");
      if (!own.at(one).measures.empty() && !own.at(two).measures.empty())
        learned.push_back({one, two, pair.at("order").get<PairOrder>()});
    }
  }
  const auto score_of = [&](const LearnedPair& pair) {
    return pair.order.score(differences_between(own[pair.one], own[pair.two]));
  };
  const auto total = [&] { return std::transform_reduce(learned.begin(), learned.end(), 0.0, std::plus{}, score_of); };
  std::vector<std::array<size_t, 2>> exchanged;
  for (const LearnedPair& pair : learned) {
    if (!pair.order.is_reversed(score_of(pair))) continue;
    // If they were exchanged, putting them back also suits the other series.
    const double as_given = total();
    std::swap(own[pair.one], own[pair.two]);
    if (total() > as_given) exchanged.push_back({pair.one, pair.two});
    std::swap(own[pair.one], own[pair.two]);
  }
  return exchanged;
}

}  // namespace mri
