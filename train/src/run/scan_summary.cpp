#include "train/src/run/scan_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "mri/base/error.h"
#include "train/src/run/exchanged_series.h"
#include "volumes/internal/cache/entry.h"

namespace mri {
namespace {

struct Measure {
  const char* key;
  const char* words;  // around a value
  // The least room to leave beyond the training range: a factor for sizes, and an amount for intensities.
  double slack;
  bool is_size;
};

constexpr std::array<Measure, 6> measures = {{
    {"pixel_spacing", "pixels of {:.3g} mm", 1.3, true},
    {"slice_spacing", "a slice spacing of {:.3g} mm", 1.4, true},
    {"field_of_view", "a field of view of {:.4g} mm", 1.3, true},
    {"depth", "a depth of {} slices", 1.5, true},
    {"intensity_mean", "a mean intensity of {:.2f}", 0.08, false},
    {"intensity_spread", "an intensity spread of {:.2f}", 0.05, false},
}};

// Older weights lack it.
constexpr const char* pairs_key = "pairs";

constexpr std::array<const char*, 4> plane_names = {"unknown", "axial", "coronal", "sagittal"};

// The mean and deviation as the network sees them, from a sample that touches few of the cache's pages.
std::array<double, 2> intensities_of(const CachedStack& stack) {
  constexpr int most_slices = 5, most_lines = 32;
  const MappedStack mapped(stack);
  const auto places = [](int64_t length, int most) {
    std::vector<int64_t> result(std::min<int64_t>(length, most));
    for (int64_t i = 0; i < std::ssize(result); ++i) result[i] = (2 * i + 1) * length / (2 * std::ssize(result));
    return result;
  };
  const std::vector<int64_t> lines = places(stack.size, most_lines);
  double count = 0, sum = 0, squares = 0;
  for (const int64_t slice : places(stack.depth, most_slices)) {
    for (const int64_t row : lines) {
      for (const int64_t column : lines) {
        const double stored = mapped.stored((slice * stack.size + row) * stack.size + column);
        // A few bright voxels must not decide.
        const double value = std::clamp(stored * stack.scale + stack.offset, 0.0, 1.0);
        ++count;
        sum += value;
        squares += value * value;
      }
    }
  }
  return {sum / count, std::sqrt(std::max(0.0, squares / count - std::pow(sum / count, 2)))};
}

// In the order of `measures`. A size is 0 where the file gives none.
std::array<double, measures.size()> measure(const CachedStack& stack) {
  const Provenance from = entry_of(stack).provenance;
  const double pixel = std::sqrt(from.spacing[0] * from.spacing[1]);
  const auto [mean, spread] = intensities_of(stack);
  return {pixel, from.spacing[2], pixel * std::sqrt(from.shape[0] * from.shape[1]), 1.0 * stack.depth, mean, spread};
}

// The fewer the stacks, the less their range says of the next one.
bool lies_outside(double value, const Measure& kind, double low, double high, double stacks) {
  const auto scaled = [&](double x) { return kind.is_size ? std::log(x) : x; };
  const double room =
      std::max(scaled(kind.slack) * (1 + 4 / stacks), (scaled(high) - scaled(low)) * (0.25 + 6 / stacks));
  return scaled(value) < scaled(low) - room || scaled(value) > scaled(high) + room;
}

std::vector<std::string> differences_from(const nlohmann::json& trained, const CachedStack& stack) {
  std::vector<std::string> found;
  const std::set<std::string> planes = trained.at("planes");
  const char* plane = plane_names.at(static_cast<size_t>(stack.plane));
  if (stack.plane != Plane::unknown && !planes.empty() && !planes.contains(plane))
    found.push_back(fmt::format("the {} plane (training: {})", plane, fmt::join(planes, " and ")));
  const auto values = measure(stack);
  for (size_t i = 0; i < measures.size(); ++i) {
    const Measure& kind = measures.at(i);
    if (!trained.contains(kind.key) || (kind.is_size && values.at(i) == 0)) continue;
    const double low = trained[kind.key].at("low");
    const double high = trained[kind.key].at("high");
    if (lies_outside(values.at(i), kind, low, high, trained[kind.key].at("stacks"))) {
      found.push_back(fmt::format(fmt::runtime(kind.words), values.at(i)) +
                      fmt::format(" (training: {:.3g} to {:.3g})", low, high));
    }
  }
  return found;
}

}  // namespace

std::string summarise_training_scans(const Dataset& dataset) {
  nlohmann::json summary = nlohmann::json::array();
  const std::vector<nlohmann::json> pairs = summarise_series_pairs(dataset);
  for (size_t series = 0; series < dataset.manifest.series.size(); ++series) {
    bool ever_missing = false;
    std::set<std::string> planes;
    std::map<std::string, std::vector<double>> values;
    for (const int exam : exams_in(dataset.manifest, Split::train)) {
      const CachedStack& stack = dataset.stacks[exam][series];
      ever_missing = ever_missing || stack.depth == 0;
      if (stack.depth == 0) continue;
      if (stack.plane != Plane::unknown) planes.insert(plane_names.at(static_cast<size_t>(stack.plane)));
      const auto own = measure(stack);
      for (size_t i = 0; i < measures.size(); ++i) {
        if (!measures.at(i).is_size || own.at(i) > 0) values[measures.at(i).key].push_back(own.at(i));
      }
    }
    nlohmann::json& entry = summary.emplace_back(nlohmann::json{{"planes", planes}, {"ever_missing", ever_missing}});
    if (!pairs[series].empty()) entry[pairs_key] = pairs[series];
    for (const auto& [key, all] : values)
      entry[key] = {{"low", std::ranges::min(all)}, {"high", std::ranges::max(all)}, {"stacks", all.size()}};
  }
  return summary.dump();
}

std::string summarise_training_covariates(const Manifest& manifest) {
  std::map<std::string, std::array<double, 2>> ranges;
  for (const int exam : exams_in(manifest, Split::train)) {
    for (size_t index = 0; index < manifest.covariates.size(); ++index) {
      const double value = manifest.exams[exam].covariates[index];
      if (std::isnan(value) || !manifest.covariates[index].categories.empty()) continue;
      auto& [low, high] = ranges.try_emplace(manifest.covariates[index].name, std::array{value, value}).first->second;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  return nlohmann::json(ranges).dump();
}

std::vector<std::string> compare_with_training_covariates(const std::string& summary, const Manifest& manifest) try {
  const std::map<std::string, std::array<double, 2>> ranges = nlohmann::json::parse(summary);
  std::vector<std::string> result;
  for (const Exam& exam : manifest.exams) {
    std::vector<std::string> found;
    for (size_t index = 0; index < manifest.covariates.size(); ++index) {
      const std::string& name = manifest.covariates[index].name;
      if (!ranges.contains(name)) continue;
      const auto [low, high] = ranges.at(name);
      // Half the range again on each side leaves room for a new cohort, and still shows a change of unit.
      if (const double value = exam.covariates[index]; std::abs(value - std::midpoint(low, high)) > high - low)
        found.push_back(fmt::format("{} {:g} (training: {:g} to {:g})", name, value, low, high));
    }
    result.push_back(fmt::to_string(fmt::join(found, ", ")));
  }
  return result;
} catch (const nlohmann::json::exception&) {
  throw Error("The summary of the covariates in the weights' metadata is damaged.");
}

std::vector<std::string> compare_with_training_scans(const std::string& summary, const Dataset& dataset) try {
  const auto trained = nlohmann::json::parse(summary);
  const std::vector<std::string>& names = dataset.manifest.series;
  std::vector<nlohmann::json> pairs(names.size());
  for (size_t series = 0; series < names.size(); ++series)
    pairs[series] = trained.at(series).value(pairs_key, nlohmann::json::array());
  std::vector<std::string> result;
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const std::vector<CachedStack>& stacks = dataset.stacks[exam];
    std::vector<std::string> found;
    for (const auto& [one, two] : find_exchanged_series(pairs, dataset, exam))
      found.push_back(fmt::format("series {} and {} that look exchanged", names[one], names[two]));
    for (size_t series = 0; series < names.size(); ++series) {
      if (stacks[series].depth > 0) {
        for (const std::string& one : differences_from(trained.at(series), stacks[series]))
          found.push_back(names.size() > 1 ? fmt::format("{} in {}", one, names[series]) : one);
      } else if (!trained.at(series).at("ever_missing")) {
        found.push_back(fmt::format("no series {} (training: never missing)", names[series]));
      }
    }
    result.push_back(fmt::to_string(fmt::join(found, ", ")));
  }
  return result;
} catch (const nlohmann::json::exception&) {
  throw Error("The summary of the training scans in the weights' metadata is damaged.");
}

}  // namespace mri
