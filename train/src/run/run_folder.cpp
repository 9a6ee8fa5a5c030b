#include "train/src/run/run_folder.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <set>

#include "train/internal/options/options.h"
#include "train/src/run/exam_list.h"
#include "train/internal/run/results.h"
#include "base/internal/config.h"
#include "base/internal/files.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_name = ".lock";

// Those that a resumed run must repeat.
Options fixed_options(FitOptions& options) {
  static const std::set<std::string> free = {"preset",       "checkpoint-minutes",
                                             "report",       "epochs",
                                             "device",       "threads",
                                             "workers",      "storage",
                                             "cache",        "memory",
                                             "cuda-graph",   "fuse-layers",
                                             "fuse-pooling", "round-packs"};
  Options fixed = all_of(describe(options));
  std::erase_if(fixed, [](const Option& option) { return free.contains(option.name); });
  return fixed;
}

std::string value_of(const Option& option) {
  const std::string line = format_config({option});
  const size_t start = option.name.size() + 3;
  return line.empty() ? "not given" : line.substr(start, line.size() - start - 1);
}

std::string skipped_table(const Dataset& dataset) {
  std::string table = "id,reason\n";
  for (const SkippedExam& exam : dataset.skipped)
    table += fmt::format("{},{}\n", csv_cell(exam.id), csv_cell(exam.reason));
  return table;
}

}  // namespace

std::string deciding_options(FitOptions options) { return format_config(fixed_options(options)); }

RunFolder::RunFolder(fs::path folder, FitOptions& options, bool writes, Log& log)
    : folder_(std::move(folder)), writes_(writes), log_(log) {
  resumes_ = options.resume && fs::exists(folder_ / "run.json");
  if (!resumes_) {
    check_unused();
    for (const Option& option : fixed_options(options)) record_.asked[option.name] = value_of(option);
    return;
  }
  if (writes_) lock();
  record_ = read_record(folder_).value();
  adopt_options(options);
}

void RunFolder::check_unused() const {
  const auto is_leftover = [](const fs::directory_entry& entry) {
    return entry.path().filename() == lock_name || is_partial(entry);
  };
  if (!fs::exists(folder_) ||
      (fs::is_directory(folder_) && std::all_of(fs::directory_iterator(folder_), {}, is_leftover)))
    return;
  throw Error(
      fmt::format("{} already exists and is not an empty folder. A run never overwrites: choose another --out{}.",
                  folder_.string(), fs::exists(folder_ / "run.json") ? ", or go on with that run with --resume" : ""));
}

// The system lets go of it when the process ends, however it ends.
void RunFolder::lock() {
  const fs::path file = folder_ / lock_name;
  std::FILE* opened = std::fopen(file.c_str(), "ae");
  if (opened == nullptr)
    throw Error(fmt::format("Cannot write {}: {}.", file.string(), std::generic_category().message(errno)));
  lock_ = {opened, [](std::FILE* held) { std::fclose(held); }};
  if (flock(fileno(opened), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK)
    throw Error(fmt::format("Another run is using {}. Wait for it, or choose another --out.", folder_.string()));
  log_.warn(
      fmt::format("The file system of {} has no locks, so make sure that no other run uses it.", folder_.string()));
}

void RunFolder::adopt_options(FitOptions& options) {
  const fs::path config = folder_ / "config.toml";
  FitOptions resolved = fs::exists(config) ? read_options(config) : FitOptions{};
  // "auto" and "best" kept the same epoch in any run that did not record "last".
  if (fs::exists(config) && options.learning.keep != Keep::last && resolved.learning.keep != Keep::last)
    options.learning.keep = resolved.learning.keep;
  const Options now = fixed_options(options);
  const Options then = fixed_options(resolved);
  std::string faults;
  for (size_t i = 0; i < now.size(); ++i) {
    // An option that is newer than the run had its default.
    const std::string& asked = record_.asked.try_emplace(now[i].name, value_of(then[i])).first->second;
    const std::string value = value_of(now[i]);
    if (value != asked && (!fs::exists(config) || value != value_of(then[i])))
      faults += fmt::format("\n  --{} was {}, and is now {}", now[i].name, asked, value);
  }
  const int planned = fs::exists(config) ? resolved.learning.epochs : options.learning.epochs;
  if (options.learning.epochs < planned)
    faults += fmt::format("\n  --epochs was {}, and is now {}; it can only rise", planned, options.learning.epochs);
  if (!faults.empty()) {
    throw Error(fmt::format("Cannot resume {}, since its options differ:{}\nRepeat them, or pass --config {}.",
                            folder_.string(), faults, config.string()));
  }
  if (!fs::exists(config)) return;
  apply_config(format_config(then), config, now);
  if (options.learning.epochs == planned) return;
  record_.finished = false;
  log_.note(
      fmt::format("Extending the run from {} to {} epochs. Its schedule differs from that of a run planned so long.",
                  planned, options.learning.epochs));
}

void RunFolder::check_data(Dataset& dataset) const {
  if (resumes_ && fs::exists(folder_ / "splits.csv")) match_exam_list(folder_ / "splits.csv", dataset, log_);
}

void RunFolder::check_first_weights(const std::string& name, uint64_t hash) {
  const std::string now = fmt::format("{:016x}", hash);
  if (!record_.first_weights.empty() && record_.first_weights != now) {
    throw Error(fmt::format(
        "--weights {} has changed since the run began. Restore it, or start a new run with another --out.", name));
  }
  record_.first_weights = now;
}

ScanHistory RunFolder::first_weights_history() const { return parse_history(record_.seen_scans, folder_ / "run.json"); }

void RunFolder::set_first_weights_history(const ScanHistory& history) { record_.seen_scans = format_history(history); }

std::optional<FitResult> RunFolder::finished(const FitOptions& options) const {
  std::optional<FitResult> result = record_.finished ? record_.result : std::nullopt;
  // Its record may hold an AUC that was pooled over folds.
  if (result && fs::exists(folder_ / "predictions.csv")) score_run(folder_, options, *result);
  return result;
}

void RunFolder::begin(const fs::path& data, const FitOptions& options, const Dataset& dataset) {
  if (!writes_) return;
  if (!lock_) {
    make_folder(folder_);
    lock();
    check_unused();
  }
  std::vector<fs::path> stale = {folder_ / "report.html", folder_ / "report.json"};
  std::copy_if(fs::recursive_directory_iterator(folder_), {}, std::back_inserter(stale), is_partial);
  for (const fs::path& file : stale) fs::remove(file);
  record_.data = data.empty() ? data : fs::absolute(data).lexically_normal();
  record_.result.reset();
  write_record(folder_, record_);
  write_file(folder_ / "config.toml",
             {"# Every option of this run, as resolved. `mri-train fit DATA --config FILE --out RUN` repeats it.\n",
              format_options(options)});
  if (!dataset.skipped.empty()) write_file(folder_ / "skipped.csv", {skipped_table(dataset)});
  write_file(folder_ / "splits.csv", {format_exam_list(dataset)});
}

void RunFolder::gather_metrics(const std::vector<int>& folds) const {
  if (!writes_ || folds.empty()) return;
  std::string lines;
  for (const int fold : folds) {
    if (const fs::path file = model_folder(folder_, fold) / "metrics.jsonl"; fs::exists(file)) lines += read_file(file);
  }
  write_file(folder_ / "metrics.jsonl", {lines});
}

void RunFolder::record_result(FitResult result, const std::string& predictions, const FitOptions& options) {
  write_file(folder_ / "predictions.csv", {predictions});
  score_run(folder_, options, result);
  record_.result = std::move(result);
  write_record(folder_, record_);
}

FitResult RunFolder::finish() {
  record_.finished = true;
  write_record(folder_, record_);
  FitResult result = record_.result.value();
  std::copy_if(fs::directory_iterator(folder_), {}, std::back_inserter(result.files),
               [](const fs::path& file) { return file.filename() != lock_name; });
  std::ranges::sort(result.files);
  return result;
}

}  // namespace mri
