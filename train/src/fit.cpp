#include "train/src/fit.h"

#include <fmt/format.h>

#include "models/internal/files/safetensors.h"
#include "train/src/loop/training_loop.h"
#include "train/src/loop/defaults.h"
#include "train/src/run/fairness.h"
#include "train/src/loop/features.h"
#include "train/src/report/report.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/layout.h"
#include "train/src/run/origin.h"
#include "train/src/run/run_folder.h"
#include "train/src/loop/summary.h"
#include "volumes/internal/layouts/folds.h"
#include "base/internal/hash.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Lets a stop end the long jobs before training, which have nothing to save but the cache.
class StoppableLog : public Log {
 public:
  StoppableLog(Log& log, std::function<bool()> should_stop) : log_(log), should_stop_(std::move(should_stop)) {}

  void note(std::string_view text) override { log_.note(text); }
  void warn(std::string_view text) override { log_.warn(text); }
  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view unit) override {
    if (should_stop_ && should_stop_())
      throw Stopped("Stopped before training. What has been prepared stays in the cache.");
    log_.progress(activity, done, total, unit);
  }

 private:
  Log& log_;
  std::function<bool()> should_stop_;
};

// Passes on only the warnings, which may concern just this process's device.
class FollowerLog : public Log {
 public:
  FollowerLog(Log& log, int rank) : log_(log), rank_(rank) {}

  void warn(std::string_view text) override { log_.warn(fmt::format("Process {}: {}", rank_, text)); }

 private:
  Log& log_;
  int rank_;
};

void check_agreement(const ProcessGroup& group, const TrainingLoop& course, const Dataset& dataset) {
  if (group.size == 1) return;
  const Checkpoint& start = course.progress();
  const auto hash =
      static_cast<int64_t>(hash_of(fmt::format("{}{}{} {}", deciding_options(course.trainer().options()),
                                               format_exam_list(dataset), start.schedule.epochs_done, start.pack)));
  if (group.max(group.max(hash) == hash ? 0 : 1) != 0)
    throw Error(
        "The processes differ in their options, precision, data or checkpoint. All must see the same data and run "
        "folder, on like devices.");
}

// Going through a finished run again trains nothing, and writes each model's weights from its checkpoint.
bool must_restore_weights(const fs::path& run, const std::vector<int>& folds, Log& log) {
  std::vector<fs::path> folders(folds.empty() ? 1 : 0, run);
  for (const int fold : folds) folders.push_back(model_folder(run, fold));
  std::vector<fs::path> lost;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : {folder / "best.safetensors", folder / "last.safetensors"}) {
      try {
        read_safetensors(file);
      } catch (const Error&) {
        lost.push_back(file);
      }
    }
  }
  if (lost.empty()) return false;
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / "checkpoint.safetensors") || fs::exists(folder / "checkpoint.previous.safetensors"))
      continue;
    throw Error(fmt::format("{} is missing or damaged, and cannot be restored without the checkpoint in {}.",
                            lost.front().string(), folder.string()));
  }
  for (const fs::path& file : lost)
    log.warn(fmt::format("{} is missing or damaged, and is restored from the checkpoint.", file.string()));
  return true;
}

FitResult train_run(const OpenDataset& open, const fs::path& data, const fs::path& out, FitOptions options,
                    const ProcessGroup& group, Log& console, const Extensions& extensions) {
  Log quiet;
  FollowerLog follower(console, group.rank);
  Log& log = group.leads() ? console : quiet;
  if (options.data.segment && !extensions.metrics.empty()) throw Error("Custom metrics are for classification only.");
  RunFolder folder(out, options, group.leads(), log);
  // One process must not leave the others waiting, so a group stops only after an update.
  StoppableLog early(log, group.size == 1 ? extensions.should_stop : nullptr);
  resolve_defaults(options, log, group.size);
  // Before the data, which can take minutes to read.
  if (!folder.resumes()) folder.set_first_weights_history(history_of_first_weights(first_weights(options, early), log));
  auto [dataset, hardware] = prepare_fit(open, options, group, early);
  folder.check_data(dataset);
  if (const std::optional<FitResult> result = folder.finished(options);
      result && !must_restore_weights(out, folds_of(dataset.manifest), log)) {
    log.note(fmt::format("{} has finished already. A higher --epochs would extend it.", out.string()));
    return group.leads() ? *result : FitResult{};
  }

  // Only these runs go back to the first weights after a checkpoint.
  if (options.weights != "none" && (options.model.freeze_encoder || options.data.folds > 0))
    folder.check_first_weights(options.weights, hash_of(read_safetensors(first_weights(options, early)).tensors));

  std::optional<RunOrigin> origin;
  if (group.leads()) {
    const ScanHistory inherited = folder.first_weights_history();
    origin.emplace(dataset, options, inherited, check_for_leaks(dataset, inherited, open, request_for(options), early));
  }
  const Start start{
      .features = extensions.augmentation ? at::Tensor() : cached_features(dataset, options, hardware, early),
      .extensions = extensions};
  const std::vector<int> folds = folds_of(dataset.manifest);
  FitResult result;
  ExamRows validation;
  for (const std::optional<int> fold : folds.empty() ? std::vector<std::optional<int>>(1)
                                                     : std::vector<std::optional<int>>(folds.begin(), folds.end())) {
    const Dataset part = with_fold_held_out(dataset, fold);
    TrainingLoop course(part, options, hardware, start, out, fold, group.leads() ? log : follower);
    check_agreement(group, course, dataset);
    // What the first fold resolved holds for all.
    options = course.trainer().options();
    if (result.models.empty()) folder.begin(data, options, dataset);
    result.models.push_back(course.run(origin ? origin->of_model(part) : ModelOrigin{}));
    validation.insert(course.progress().kept_rows.begin(), course.progress().kept_rows.end());
    folder.gather_metrics(folds);
  }
  if (!group.leads()) return {};

  const std::unique_ptr<Task> task = make_task(dataset, options, at::kCPU);
  result.metric = task->names().metric;
  result.labels = task->names().labels;
  result.chose_epoch = origin->chose_epoch();
  folder.record_result(result, task->table(validation, origin->notes(!folds.empty())), options);
  if (options.report) write_report(out, dataset, options, hardware.device, log);
  return folder.finish();
}

FitResult fit_in_group(const OpenDataset& open, const fs::path& data, const fs::path& out, FitOptions options, Log& log,
                      const Extensions& extensions) {
  const ProcessGroup group = ProcessGroup::launched();
  try {
    return with_plain_errors([&] { return train_run(open, data, out, std::move(options), group, log, extensions); });
  } catch (const Stopped&) {
    throw;
  } catch (...) {
    group.fail();
    throw;
  }
}

}  // namespace

DatasetRequest request_for(const FitOptions& options) {
  return {.data = options.data,
          .prepare = options.prepare,
          .splits = {},
          .cache = options.runtime.cache,
          .threads = options.runtime.threads.value_or(0)};
}

std::pair<Dataset, Hardware> prepare_fit(const OpenDataset& open, FitOptions& options, const ProcessGroup& group, Log& log) {
  const Hardware hardware = choose_hardware(options.runtime, log, group);
  Dataset dataset = open(request_for(options), log);
  introduce_data(dataset, options, log);
  return {std::move(dataset), hardware};
}

Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold) {
  for (Exam& exam : dataset.manifest.exams) {
    if (fold && exam.fold == fold) exam.split = Split::valid;
  }
  return dataset;
}

FitResult fit(const fs::path& data, const fs::path& out, FitOptions options, Log& log, const Extensions& extensions) {
  return fit_in_group(std::bind_front(open_dataset, data), data, out, std::move(options), log, extensions);
}

FitResult fit(const Manifest& manifest, const VolumeSource& source, const fs::path& out, FitOptions options, Log& log,
              const Extensions& extensions) {
  return fit_in_group(std::bind_front(make_dataset, manifest, source), {}, out, std::move(options), log, extensions);
}

}  // namespace mri
