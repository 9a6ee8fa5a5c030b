#include "train/src/run/run_folder.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>

#include "base/internal/files.h"
#include "mri/train/target_kinds.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/resuming.h"
#include "train/src/run/run_tables.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_name = ".lock";

std::string skipped_table(const Dataset& dataset) {
  std::string table = "id,reason\n";
  for (const SkippedExam& exam : dataset.skipped)
    table += fmt::format("{},{}\n", csv_cell(exam.id), csv_cell(exam.reason));
  return table;
}

}  // namespace

RunFolder::RunFolder(fs::path folder, const FitOptions& asked, bool writes, Log& log)
    : folder_(std::move(folder)), writes_(writes), log_(log), options_(asked) {
  resumes_ = asked.resume && fs::exists(folder_ / "run.json");
  if (!resumes_) {
    check_unused();
    record_.asked = values_to_repeat(asked);
    return;
  }
  if (writes_) lock();
  record_ = read_record(folder_).value();
  options_ = resumed_options(folder_, asked, record_, log);
  if (!fs::exists(folder_ / "config.toml")) return;
  model_ = read_description(record_.model, folder_ / "run.json");
}

void RunFolder::check_unused() const {
  const auto is_leftover = [&](const fs::directory_entry& entry) {
    if (options_.resume && entry.path().filename() == first_result_folder && fs::exists(entry.path() / lock_name))
      return true;
    // No run writes exams.csv. Python keeps a table there that came from memory.
    return entry.path().filename() == lock_name || entry.path().filename() == "exams.csv" || is_partial(entry);
  };
  if (!fs::exists(folder_) ||
      (fs::is_directory(folder_) && std::all_of(fs::directory_iterator(folder_), {}, is_leftover)))
    return;
  throw Error(fmt::format(
      "{} already exists and is not an empty folder. A run never overwrites: choose another --out{}.", folder_.string(),
      fs::exists(folder_ / "run.json") || fs::exists(folder_ / first_result_folder)
          ? ", or go on with that run with --resume"
          : ""));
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

void RunFolder::claim() {
  if (!writes_ || lock_) return;
  make_folder(folder_);
  lock();
  check_unused();
}

void RunFolder::begin(const fs::path& data, const FitOptions& options, const ModelDescription& model,
                      const Dataset& dataset) {
  if (!writes_) return;
  claim();
  std::vector<fs::path> stale = {folder_ / "report.html", folder_ / "report.json"};
  std::copy_if(fs::recursive_directory_iterator(folder_), {}, std::back_inserter(stale), is_partial);
  for (const fs::path& file : stale) fs::remove(file);
  record_.data = data.empty() ? data : fs::absolute(data).lexically_normal();
  record_.model = format_description(model);
  record_.result.reset();
  write_record(folder_, record_);
  write_file(folder_ / "config.toml",
             {"# Every option of this run, as resolved. `mri-train fit DATA --config FILE --out RUN` repeats it.\n",
              format_options(options, target_choices())});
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

void RunFolder::record_result(FitResult result, const FitOptions& options) {
  score_run(folder_, options, result);
  if (!options.data.labels.empty()) record_.thresholds = choose_thresholds(read_results(folder_ / "predictions.csv"));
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
