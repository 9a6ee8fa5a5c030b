#include "volumes/internal/leaks/seen_scans.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <ranges>
#include <span>
#include <sstream>

#include "base/internal/hash.h"
#include "base/internal/safetensors.h"
#include "mri/base/config.h"
#include "mri/base/error.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"

namespace mri {
namespace {

namespace fs = std::filesystem;
using OrderedJson = nlohmann::ordered_json;

constexpr size_t hash_digits = 16;

// As the column `scans` of a run's splits.csv has it.
uint64_t mark_of(std::span<const CachedStack> stacks) {
  std::string text;
  for (const CachedStack& stack : stacks) text += fmt::format("{} ", stack.fingerprint);
  return hash_of(text);
}

// One for each stack, so that a run on other series knows the exam too.
std::vector<uint64_t> marks_of(const std::vector<CachedStack>& stacks) {
  std::vector<uint64_t> marks;
  for (const CachedStack& stack : stacks) {
    if (stack.depth > 0) marks.push_back(mark_of({&stack, 1}));
  }
  return marks;
}

void add_hashes(std::string_view digits, std::set<uint64_t>& hashes) {
  for (; digits.size() >= hash_digits; digits.remove_prefix(hash_digits)) {
    uint64_t hash = 0;
    const std::string_view own = digits.substr(0, hash_digits);
    std::from_chars(own.data(), own.data() + own.size(), hash, 16);
    hashes.insert(hash);
  }
}

// Whoever loads the tensors explains a damaged file.
Metadata metadata_of(const fs::path& file) try { return read_stored_metadata(file); } catch (const Error&) {
  return {};
}

// Where a list of scans names no intensity, they were scaled by percentiles.
PrepareOptions parse_preparation(const std::string& toml, const fs::path& origin) {
  PrepareOptions prepare;
  prepare.intensity = {Intensity::Kind::percentile};
  apply_config(toml, origin, describe(prepare));
  return prepare;
}

// `config` holds the model's options too, each on a line of its own.
std::string preparation_in(const std::string& config, const fs::path& file) {
  PrepareOptions prepare;
  const Options options = describe(prepare);
  std::istringstream lines(config);
  std::string own;
  for (std::string line; std::getline(lines, line);) {
    if (std::ranges::count(options, line.substr(0, line.find(' ')), &Option::name) > 0) own += line + '\n';
  }
  prepare = parse_preparation(own, file);
  return format_config(options);
}

std::optional<ScanHistory> history_in_run_folder(const fs::path& file, const std::string& config) {
  const fs::path folder = fs::canonical(file).parent_path();
  const std::string name = folder.filename();
  const bool of_fold = !fs::exists(folder / "splits.csv") && name.starts_with("fold-");
  const fs::path list = (of_fold ? folder.parent_path() : folder) / "splits.csv";
  if (!fs::exists(list) || !fs::exists(list.parent_path() / "run.json")) return std::nullopt;
  const Table table(list, "id");
  const size_t split = table.require("split", "a run writes it");
  const size_t fold = table.require("fold", "a run writes it");
  const size_t scans = table.require("scans", "a run writes it");
  SeenScans seen{preparation_in(config, file)};
  for (const CsvRow& row : table.rows()) {
    if (parse_split(cell_at(row, split)) == Split::test || cell_at(row, scans).empty()) continue;
    const bool validated =
        of_fold ? name == fmt::format("fold-{}", cell_at(row, fold)) : parse_split(cell_at(row, split)) == Split::valid;
    add_hashes(cell_at(row, scans).substr(1), validated ? seen.validated : seen.trained);
  }
  return ScanHistory{seen};
}

void add_seen_exams(const SeenScans& seen, const Dataset& dataset, std::map<std::string, Exposure>& found) {
  const auto add = [&](const Exam& exam, Exposure how) {
    Exposure& worst = found.try_emplace(exam.id, how).first->second;
    worst = std::max(worst, how);
  };
  const std::vector<Exam>& exams = dataset.manifest.exams;
  std::set<std::string_view> patients;
  for (size_t exam = 0; exam < exams.size(); ++exam) {
    std::vector<uint64_t> marks = marks_of(dataset.stacks[exam]);
    marks.push_back(mark_of(dataset.stacks[exam]));
    for (const uint64_t mark : marks) {
      if (seen.validated.contains(mark)) add(exams[exam], Exposure::validated);
      if (!seen.trained.contains(mark)) continue;
      add(exams[exam], Exposure::trained);
      patients.insert(exams[exam].patient);
    }
  }
  for (const Exam& exam : exams) {
    if (patients.contains(exam.patient)) add(exam, Exposure::patient_trained);
  }
}

// The data has had its say once already.
class ProgressOnly : public Log {
 public:
  explicit ProgressOnly(Log& log) : log_(log) {}

  void progress(std::string_view /*activity*/, int64_t done, int64_t total, std::string_view unit) override {
    log_.progress("Looking for scans that the weights have seen", done, total, unit);
  }

 private:
  Log& log_;
};

}  // namespace

SeenScans scans_seen_in(const Dataset& dataset, PrepareOptions prepare, bool validation_steered) {
  SeenScans seen{format_config(describe(prepare)), {}, {}, validation_steered};
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const Split split = dataset.manifest.exams[exam].split;
    if (split == Split::test) continue;
    for (const uint64_t mark : marks_of(dataset.stacks[exam]))
      (split == Split::valid ? seen.validated : seen.trained).insert(mark);
  }
  return seen;
}

std::string format_history(const ScanHistory& history) {
  OrderedJson runs = OrderedJson::array();
  for (const SeenScans& seen : history) {
    runs.push_back({{"preparation", seen.preparation},
                    {"trained", fmt::format("{:016x}", fmt::join(seen.trained, ""))},
                    {"validated", fmt::format("{:016x}", fmt::join(seen.validated, ""))},
                    {"validation_steered", seen.validation_steered}});
  }
  return runs.dump();
}

ScanHistory parse_history(const std::string& text, const fs::path& origin) {
  ScanHistory history;
  try {
    for (const OrderedJson& run : OrderedJson::parse(text)) {
      SeenScans& seen = history.emplace_back(run.at("preparation").get<std::string>());
      add_hashes(run.at("trained").get<std::string>(), seen.trained);
      add_hashes(run.at("validated").get<std::string>(), seen.validated);
      seen.validation_steered = run.at("validation_steered");
    }
  } catch (const OrderedJson::exception&) {
    throw Error(fmt::format("The list of scans in {} is damaged.", origin.string()));
  }
  return history;
}

std::optional<ScanHistory> history_of_weights(const fs::path& file) {
  Metadata metadata = metadata_of(file);
  if (metadata.contains(scan_history_key)) return parse_history(metadata[scan_history_key], file);
  if (metadata.contains("format_version") && metadata.contains("config"))
    return history_in_run_folder(file, metadata["config"]);
  return ScanHistory();
}

ScanHistory inherited(ScanHistory history) {
  for (SeenScans& seen : history) {
    if (!seen.validation_steered) seen.validated.clear();
  }
  return history;
}

std::map<std::string, Exposure> find_seen_exams(const ScanHistory& history, const OpenDataset& open,
                                                DatasetRequest request, const Dataset* opened, Log& log) {
  if (opened != nullptr) request.prepare = opened->prepare;
  const std::string at_hand = format_config(describe(request.prepare));
  request.purpose = Purpose::predict;
  request.data.skip_bad = true;
  ProgressOnly quiet(log);
  std::map<std::string, Dataset> others;
  std::map<std::string, Exposure> found;
  for (const SeenScans& seen : history) {
    request.prepare = parse_preparation(seen.preparation, "The weights' list of scans");
    const std::string preparation = format_config(describe(request.prepare));
    const bool is_at_hand = opened != nullptr && preparation == at_hand;
    if (!is_at_hand && !others.contains(preparation)) others[preparation] = open(request, quiet);
    add_seen_exams(seen, is_at_hand ? *opened : others[preparation], found);
  }
  return found;
}

std::vector<std::string> describe_leaks(const std::map<std::string, Exposure>& seen, const std::vector<Exam>& exams,
                                        bool in_folds) {
  constexpr size_t most_shown = 5;
  std::map<std::pair<bool, std::string_view>, std::vector<std::string>> ids;
  for (const Exam& exam : exams) {
    const auto found = seen.find(exam.id);
    if (found == seen.end() || (exam.split == Split::train && !in_folds)) continue;
    const std::string_view where = in_folds && exam.split != Split::test ? "the folds" : name_of(exam.split);
    ids[{found->second == Exposure::validated, where}].push_back(shown(exam.id));
  }
  std::vector<std::string> leaks;
  for (const auto& [kind, own] : ids) {
    const auto& [validated, where] = kind;
    leaks.push_back(fmt::format("--weights {} {} of the exams in {}{}: {}{}. {}",
                                validated ? "had its epoch or rate chosen by" : "was trained on", own.size(), where,
                                validated ? "" : ", or on their patients",
                                fmt::join(own | std::views::take(most_shown), ", "),
                                own.size() > most_shown ? " and more" : "",
                                validated ? "Figures from them will be optimistic."
                                          : "That is a leak, so figures from them will be too good. Start from weights "
                                            "that never saw them."));
  }
  return leaks;
}

}  // namespace mri
