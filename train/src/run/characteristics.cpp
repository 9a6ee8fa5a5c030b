#include "train/src/run/characteristics.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "mri/base/error.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Characteristic, name, is_share, mean, deviation)

namespace {

class Characteristics {
 public:
  explicit Characteristics(const std::vector<int>& exams) : exams_(exams) {}

  // NaN is unknown.
  void add(const std::string& name, const std::function<double(int)>& of, bool may_be_share = true) {
    double count = 0, mean = 0, squares = 0;
    for (const int exam : exams_) {
      const double value = of(exam), step = value - mean;
      if (std::isnan(value)) continue;
      mean += step / ++count;
      squares += step * (value - mean);
      may_be_share = may_be_share && (value == 0 || value == 1);
    }
    if (count > 0)
      all.push_back({name, may_be_share, mean, std::sqrt(squares / (may_be_share ? count : std::max(1.0, count - 1)))});
  }

  // An empty word is unknown.
  void add_words(const std::string& name, const std::function<std::string(int)>& of) {
    constexpr size_t most_words = 20;
    std::set<std::string> words;
    for (const int exam : exams_) words.insert(of(exam));
    words.erase("");
    if (words.size() > most_words) return;
    for (const std::string& word : words)
      add(fmt::format("{}: {}", name, word), [&](int exam) {
        return of(exam).empty() ? NAN : of(exam) == word ? 1 : 0;
      });
  }

  std::vector<Characteristic> all;

 private:
  const std::vector<int>& exams_;
};

void add_scans(const Dataset& dataset, const std::vector<int>& exams, Characteristics& found) {
  std::vector<std::string> scanners(dataset.stacks.size());
  for (size_t series = 0; series < dataset.manifest.series.size(); ++series) {
    const std::string in = dataset.manifest.series.size() > 1 ? " in " + dataset.manifest.series[series] : "";
    std::vector<std::array<double, 3>> sizes(dataset.stacks.size());
    for (const int exam : exams) {
      if (dataset.stacks[exam][series].depth == 0) continue;
      const CacheEntry entry = entry_of(dataset.stacks[exam][series]);
      sizes[exam] = {1.0 * entry.stack.depth, entry.provenance.spacing[0], entry.provenance.spacing[2]};
      if (scanners[exam].empty()) scanners[exam] = entry.remarks.scanner;
    }
    if (!in.empty()) found.add("No stack" + in, [&](int exam) { return sizes[exam][0] == 0 ? 1 : 0; });
    size_t place = 0;
    for (const char* name : {"Slices", "Pixel, mm", "Slice spacing, mm"}) {
      found.add(name + in, [&](int exam) { return sizes[exam].at(place) > 0 ? sizes[exam].at(place) : NAN; }, false);
      ++place;
    }
  }
  found.add_words("Scanner", [&](int exam) { return scanners[exam]; });
}

}  // namespace

std::vector<Characteristic> characterise(const Dataset& dataset, const std::vector<int>& exams) {
  const Manifest& manifest = dataset.manifest;
  Characteristics found(exams);
  for (size_t label = 0; label < manifest.labels.size(); ++label) {
    found.add(positives_in_words(manifest, label), [&](int exam) {
      const float truth = manifest.exams[exam].labels[label];
      return is_positive(truth) ? 1 : is_negative(truth) ? 0 : NAN;
    });
  }
  std::vector<std::string> taken;
  for (const Outcome& outcome : manifest.outcomes) {
    for (const std::string& column : outcome.columns) {
      found.add(column, [&](int exam) { return manifest.exams[exam].values[taken.size()]; });
      taken.push_back(column);
    }
  }
  for (size_t index = 0; index < manifest.covariates.size(); ++index) {
    const Covariate& covariate = manifest.covariates[index];
    const auto of = [&](int exam) { return manifest.exams[exam].covariates[index]; };
    taken.push_back(covariate.name);
    if (covariate.categories.empty()) found.add(covariate.name, of);
    found.add_words(covariate.name, [&](int exam) {
      const bool is_known = of(exam) >= 0 && of(exam) < static_cast<double>(covariate.categories.size());
      return is_known ? covariate.categories[static_cast<size_t>(of(exam))] : "";
    });
  }
  for (const Target& target : manifest.targets) taken.push_back(target.name);
  for (const auto& [name, cells] : dataset.cells) {
    if (find_name(taken, name)) continue;
    if (name == "age" || name == "field")
      found.add(name, [&own = cells](int exam) { return parse_number(own[exam]).value_or(NAN); }, false);
    if (name == "sex")
      found.add_words(name, [&own = cells](int exam) { return is_unknown(own[exam]) ? "" : name_key(own[exam]); });
  }
  add_scans(dataset, exams, found);
  return found.all;
}

std::string format_characteristics(const std::vector<Characteristic>& all) {
  return nlohmann::json(all).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<Characteristic> read_characteristics(const std::string& json) try {
  return nlohmann::json::parse(json).get<std::vector<Characteristic>>();
} catch (const nlohmann::json::exception&) {
  throw Error("The description of the training exams in the weights' metadata is damaged.");
}

}  // namespace mri
