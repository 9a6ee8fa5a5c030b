#include "mri/train/fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/src/inference/centring.h"
#include "train/src/inference/masks.h"
#include "train/src/loop/blending.h"
#include "train/src/loop/features.h"
#include "train/src/loop/logs.h"
#include "train/src/loop/setup.h"
#include "train/src/loop/simple_models.h"
#include "train/src/loop/summary.h"
#include "train/src/loop/training_loop.h"
#include "train/src/options/applicability.h"
#include "train/src/report/report.h"
#include "train/src/run/added_value.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/fairness.h"
#include "train/src/run/lost_weights.h"
#include "train/src/run/resuming.h"
#include "train/src/run/run_folder.h"
#include "train/src/run/stage_times.h"
#include "train/src/step/first_model.h"
#include "train/src/tasks/covariate_model.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

void check_agreement(const RunPlan& plan, const Checkpoint& start, const Dataset& dataset) {
  const ProcessGroup& group = plan.hardware.group;
  if (group.size == 1) return;
  const auto hash = static_cast<int64_t>(hash_of(fmt::format(
      "{}{}{} {}", values_to_repeat(plan.options), format_exam_list(dataset), start.schedule.epochs_done, start.pack)));
  if (group.max(group.max(hash) == hash ? 0 : 1) != 0)
    throw Error(
        "The processes differ in their options, precision, data or checkpoint. All must see the same data and run "
        "folder, on like devices.");
}

// The validation exams of every fold, each by the covariates of the exams that trained its model.
ExamRows from_covariates_alone(const RunPlan& plan, const Dataset& dataset) {
  ModelDescription model = plan.model;
  model.measurements = 0;
  ExamRows rows;
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
    const Dataset part = with_fold_held_out(dataset, fold);
    rows.merge(CovariateModel(part, plan.options, model).rows(Split::valid));
  }
  return rows;
}

// One call of fit(), as one process of a group goes through it.
class Run {
 public:
  Run(const fs::path& out, const FitOptions& asked, const ProcessGroup& group, Log& console,
      const Extensions& extensions)
      : out_(out),
        group_(group),
        extensions_(extensions),
        follower_(console, group.rank),
        log_(group.leads() ? console : quiet_),
        // One process must not leave the others waiting, so a group stops only after an update.
        early_(log_, group.size == 1 ? extensions.should_stop : nullptr),
        folder_(out, asked, group.leads(), log_) {}

  FitResult train(const OpenDataset& uncentred, const fs::path& data) {
    const Stopwatch stopwatch;
    const bool is_new = !folder_.model();
    const OpenOptions left_open(folder_.options(), log_);
    auto [options, hardware] = set_up(folder_.options(), !is_new, group_, log_, extensions_);
    // Before the data, which can take minutes to read.
    if (!folder_.resumes())
      folder_.set_first_weights_history(history_of_first_weights(first_weights(options, early_), log_));
    if (!folder_.resumes() && options.learning.head == Head::blend) fetch_ridge_weights(options, early_);
    RuntimeOptions on_this_device = options.runtime;
    on_this_device.device = hardware.device.str();
    Centring centring(with_stored_patients(uncentred, out_), data, on_this_device);
    const OpenDataset open = std::ref(centring);
    if (is_new)
      options = with_geometry_chosen(open, options, left_open, hardware, centring.organ(request_for(options), early_),
                                     early_);
    Dataset dataset = open(request_for(options), early_);
    clock_.enter(stage::planning);
    if (is_new) {
      options = with_preparation_of(dataset, options, left_open, early_);
      check_mask_options(dataset, options, early_);
    }
    introduce_data(dataset, options, early_);
    folder_.check_data(dataset);
    if (const std::optional<FitResult> result = folder_.finished(options);
        result && !must_restore_weights(out_, folds_to_train(dataset.manifest), log_)) {
      log_.note(fmt::format("{} has finished already. A higher {} would extend it.", out_.string(),
                            ended_by_patience(*result, options.learning) ? "--patience" : "--epochs"));
      return group_.leads() ? *result : FitResult{};
    }
    // Only these runs go back to the first weights after a checkpoint.
    if (options.weights != "none" &&
        (options.model.freeze_encoder || options.data.folds > 0 || options.learning.head == Head::blend))
      folder_.check_first_weights(options.weights, hash_of(read_safetensors(first_weights(options, early_)).tensors));

    if (is_new) options = without_ignored(with_data_declared(dataset, options), dataset.manifest, log_);
    std::optional<ModelDescription> stored = folder_.model();
    if (stored && !stored->tuned.empty()) stored = folder_.model()->tuned.front();
    RunPlan plan = plan_run(dataset, options, hardware, log_, extensions_, stored);
    if (is_new) plan = with_schedule_chosen(dataset, plan, left_open, stopwatch.elapsed(), early_);
    std::optional<RunOrigin> origin;
    if (group_.leads()) {
      const ScanHistory inherited = folder_.first_weights_history();
      ExamNotes notes = check_for_leaks(dataset, inherited, open, request_for(options), early_);
      centring.add_caveats(request_for(options), notes);
      origin.emplace(dataset, plan.options, inherited, notes);
    }
    const Trained trained = train_models(plan, dataset, data, origin);
    return group_.leads() ? conclude(plan, dataset, *origin, trained) : FitResult{};
  }

 private:
  struct Trained {
    RunPlan plan;         // of the models that predict, which for a blend is not the run's
    at::Tensor features;  // of a frozen encoder, if there are any
    std::vector<ModelResult> models = {};
    ExamRows validation = {};
  };

  Trained train_models(const RunPlan& plan, const Dataset& dataset, const fs::path& data,
                       const std::optional<RunOrigin>& origin) {
    if (plan.options.model.freeze_encoder || plan.options.learning.head == Head::blend) clock_.enter(stage::features);
    std::optional<Blending> blending;
    if (plan.options.learning.head == Head::blend) blending.emplace(dataset, plan, folder_.model(), early_);
    Trained trained = blending ? Trained{blending->plan(), blending->features()}
                               : Trained{plan, cached_features(dataset, plan, early_)};
    clock_.enter(stage::models);
    Log& log = group_.leads() ? log_ : follower_;
    bool begun = false;
    const auto run = [&](TrainingLoop& loop, const Dataset& part) {
      check_agreement(plan, loop.progress(), dataset);
      // Not sooner, so that a run that cannot start leaves nothing.
      if (!std::exchange(begun, true)) folder_.begin(data, plan.options, trained.plan.model, dataset);
      if (group_.leads()) clock_.record_in(out_);
      return loop.run(origin ? origin->of_model(part) : ModelOrigin{});
    };
    for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
      const Dataset part = with_fold_held_out(dataset, fold);
      const TrainNetwork train_network = [&](const Dataset& seen, const RunPlan& own, const fs::path& folder) {
        TrainingLoop loop(seen, own, {}, folder, fold, log);
        run(loop, seen);
        return loop.weights();
      };
      TrainingLoop loop(
          part, trained.plan,
          blending ? blending->with_networks(part, out_, fold, train_network) : Start{.features = trained.features},
          out_, fold, log);
      ModelResult& result = trained.models.emplace_back(run(loop, part));
      trained.validation.insert(loop.progress().kept_rows.begin(), loop.progress().kept_rows.end());
      folder_.gather_metrics(folds_of(dataset.manifest));
      if (!blending) continue;
      result.epochs_run = result.kept_epoch = plan.options.learning.epochs;
      if (group_.leads()) blending->remove_networks(out_, fold);
    }
    return trained;
  }

  FitResult conclude(const RunPlan& plan, const Dataset& dataset, const RunOrigin& origin, const Trained& trained) {
    clock_.enter(stage::scoring);
    const ExamRows& validation = trained.validation;
    const std::unique_ptr<Task> task = make_task(dataset, plan.options, at::kCPU);
    const auto [metrics, labels] = task->names();
    for (const std::string& gap : task->gaps(validation)) log_.warn(gap);
    if (plan.model.covariates > 0)
      write_file(out_ / covariates_table, {task->table(from_covariates_alone(plan, dataset), {})});
    const ExamNotes notes = origin.notes(!folds_of(dataset.manifest).empty());
    if (!plan.options.data.segment) write_file(out_ / "predictions.csv", {task->table(validation, notes)});
    if (plan.options.data.has_masks()) measure_validation(out_, dataset, plan, notes, log_);
    folder_.record_result({trained.models, metrics.at(0), labels, {}, {}, {}, origin.chose_epoch(), 0, metrics},
                          plan.options);
    if (plan.model.covariates > 0) {
      for (const std::string& verdict : what_scans_add(out_).verdicts) log_.note(verdict);
    }
    if (plan.options.report && !plan.options.data.segment) {
      clock_.enter(stage::simple_models);
      write_simple_models(out_, dataset, trained.plan, *task, trained.features);
    }
    clock_.stop();
    if (plan.options.report)
      write_report(out_, dataset, plan.options, plan.hardware.device, log_, [&] { folder_.finish(); });
    return folder_.finish();
  }

  fs::path out_;
  ProcessGroup group_;
  const Extensions& extensions_;
  Log quiet_;
  FollowerLog follower_;
  Log& log_;
  StoppableLog early_;
  RunFolder folder_;
  StageClock clock_{stage::data};
};

FitResult fit_in_group(const OpenDataset& open, const fs::path& data, const fs::path& out, FitOptions options, Log& log,
                       const Extensions& extensions) {
  const ProcessGroup group = ProcessGroup::launched();
  try {
    if (options.data.segment && !extensions.metrics.empty()) throw Error("Custom metrics are for classification only.");
    if (options.learning.head != Head::trained && (extensions.loss || extensions.augmentation)) {
      log.warn("A ridge head cannot follow a loss or an augmentation of your own, so the head is trained in steps.");
      options.learning.head = Head::trained;
    }
    if (extensions.loss && (!options.data.slice_labels.empty() || options.data.with_masks))
      throw Error(
          "A loss of your own sees only the exams' logits, so it cannot learn slice labels or masks beside them.");
    return with_plain_errors([&] { return Run(out, options, group, log, extensions).train(open, data); });
  } catch (const Stopped&) {
    throw;
  } catch (...) {
    group.fail();
    throw;
  }
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are released
FitResult fit(const fs::path& data, const fs::path& out, FitOptions options, Log& log, const Extensions& extensions) {
  return fit_in_group(std::bind_front(open_dataset, data), data, out, options, log, extensions);
}

FitResult fit(const Manifest& manifest, const VolumeSource& source, const fs::path& out, FitOptions options, Log& log,
              const Extensions& extensions) {
  if (!manifest.outcomes.empty()) declare_outcomes(manifest.outcomes, options.data);
  return fit_in_group(std::bind_front(make_dataset, manifest, source), {}, out, options, log, extensions);
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace mri
