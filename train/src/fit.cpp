#include "mri/train/fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "mri/train/format.h"
#include "mri/train/target_kinds.h"
#include "train/src/candidates/context.h"
#include "train/src/candidates/features.h"
#include "train/src/candidates/simple_models.h"
#include "train/src/inference/centring.h"
#include "train/src/inference/mask_validation.h"
#include "train/src/options/applicability.h"
#include "train/src/report/report.h"
#include "train/src/run/added_value.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/fairness.h"
#include "train/src/run/logs.h"
#include "train/src/run/lost_weights.h"
#include "train/src/run/resuming.h"
#include "train/src/run/run_folder.h"
#include "train/src/run/stage_times.h"
#include "train/src/step/first_model.h"
#include "train/src/targets/covariate_model.h"
#include "train/src/targets/targets.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

void check_agreement(const RunPlan& plan, const Checkpoint& start, const Dataset& dataset, const ProcessGroup& group) {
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

// Each fold's seconds add up. Scores and weights are averaged.
std::vector<CandidateResult> over_folds(const std::vector<std::vector<CandidateResult>>& folds) {
  std::vector<CandidateResult> all;
  std::map<std::string, int> scored;
  for (const std::vector<CandidateResult>& fold : folds) {
    for (const CandidateResult& own : fold) {
      if (!scored.contains(own.name)) all.push_back({own.name, 0, {}, 0});
      CandidateResult& sum = *std::ranges::find(all, own.name, &CandidateResult::name);
      sum.seconds += own.seconds;
      sum.weight += own.weight / static_cast<double>(folds.size());
      const int count = scored[own.name] += own.score ? 1 : 0;
      if (own.score) sum.score = std::lerp(sum.score.value_or(0), *own.score, 1.0 / count);
    }
  }
  return all;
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
    FitOptions asked = folder_.options();
    hardware_ = set_up(asked, group_, log_);
    Centring centring(with_stored_patients(uncentred, out_), data, asked.runtime, hardware_.device);
    Planning planning(asked, folder_.model(), extensions_, hardware_, centring, early_);
    Dataset& dataset = planning.open_data();
    clock_.enter(stage::planning);
    folder_.check_data(dataset);
    if (const std::optional<FitResult> result = folder_.finished(planning.options_so_far());
        result && !must_restore_weights(out_, folds_to_train(dataset.manifest), log_)) {
      log_.note(fmt::format("{} has finished already.{}", out_.string(),
                            !is_lone_network(asked.learning)             ? ""
                            : ended_by_patience(*result, asked.learning) ? " A higher --patience would extend it."
                                                                         : " A higher --epochs would extend it."));
      return group_.leads() ? *result : FitResult{};
    }
    const RunPlan plan =
        planning.finish([&](const FitOptions& options) { fit_first_result(options, uncentred, data); });
    check_first_weights(plan);
    if (group_.leads()) {
      const DatasetRequest request = request_for(plan.options);
      const ScanHistory inherited = folder_.first_weights_history();
      ExamNotes notes =
          check_for_leaks(dataset, inherited, std::bind_front(&Centring::open, &centring), request, early_);
      centring.add_caveats(request, notes);
      origin_.emplace(dataset, plan.options, inherited, notes);
    }
    const Trained trained = fit_folds(plan, dataset, data);
    return group_.leads() ? conclude(plan, dataset, trained) : FitResult{};
  }

 private:
  struct Trained {
    std::vector<ModelResult> models = {};
    std::vector<std::vector<CandidateResult>> candidates = {};  // by fold
    ExamRows validation = {};
  };

  void check_first_weights(const RunPlan& plan) {
    const FitOptions& options = plan.options;
    if (!folder_.resumes())
      folder_.set_first_weights_history(history_of_first_weights(first_weights(options, early_), log_));
    // Only these runs go back to the first weights after a checkpoint.
    if (options.weights != "none" &&
        (options.model.freeze_encoder || options.data.folds > 0 || plan.candidates.size() > 1))
      folder_.check_first_weights(options.weights, hash_of(read_stored(first_weights(options, early_)).tensors));
  }

  void fit_first_result(const FitOptions& options, const OpenDataset& uncentred, const fs::path& data) {
    folder_.claim();
    clock_.enter(stage::first_result);
    const fs::path folder = out_ / first_result_folder;
    fs::remove_all(folder);  // of a run that was stopped while it planned
    ProgressLog quiet(log_);
    try {
      const FitResult result = Run(folder, options, group_, quiet, extensions_).train(uncentred, data);
      log_.note(fmt::format("First result, by a ridge head alone: {}. `predict` and `evaluate` can use {} now.",
                            format_by_label(result.labels, result.scores, result.metrics), folder.string()));
    } catch (const Stopped&) {
      fs::remove_all(folder);
      throw;
    } catch (const Error& error) {
      fs::remove_all(folder);
      log_.warn(fmt::format("The run goes on without a first result. {}", error.what()));
    }
    clock_.enter(stage::planning);
  }

  FrozenFeatures features_for(const Dataset& dataset, const ModelPlan& plan) {
    if (features_.by_slice.defined()) return features_;
    const char* before = clock_.current();
    clock_.enter(stage::features);
    features_ = cached_features(dataset, plan, hardware_, early_);
    clock_.enter(before);
    return features_;
  }

  Trained fit_folds(const RunPlan& plan, const Dataset& dataset, const fs::path& data) {
    clock_.enter(stage::models);
    RunContext context{plan, dataset, hardware_, extensions_, out_};
    context.features = [&](const ModelPlan& own) { return features_for(dataset, own); };
    context.begin = [&, begun = false](const Dataset& part, const Checkpoint& start) mutable {
      check_agreement(plan, start, dataset, group_);
      if (!std::exchange(begun, true)) folder_.begin(data, plan.options, plan.model, dataset);
      if (group_.leads()) clock_.record_in(out_);
      return origin_ ? origin_->of_model(part) : ModelOrigin{};
    };
    const std::unique_ptr<Candidate> candidate = make_candidate(context);
    Trained trained;
    for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
      const Dataset part = with_fold_held_out(dataset, fold);
      Fitted fitted = candidate->fit(make_fold(context, part, fold, group_.leads() ? log_ : follower_));
      trained.models.push_back(fitted.epochs);
      trained.candidates.push_back(fitted.candidates);
      trained.validation.merge(fitted.outputs);
      folder_.gather_metrics(folds_of(dataset.manifest));
    }
    return trained;
  }

  FitResult conclude(const RunPlan& plan, const Dataset& dataset, const Trained& trained) {
    clock_.enter(stage::scoring);
    const CandidatePlan& first = plan.candidates.front();
    const std::unique_ptr<Task> task = make_task(dataset, plan.options, at::kCPU);
    for (const std::string& reason : task->explain_empty_cells(trained.validation)) log_.warn(reason);
    if (plan.model.covariates > 0)
      write_file(out_ / covariates_table, {task->table(from_covariates_alone(plan, dataset), {})});
    const ExamNotes notes = origin_->notes(!folds_of(dataset.manifest).empty());
    const TableNames tables = table_names(plan.options);
    if (tables.of_exams != nullptr) write_file(out_ / tables.of_exams, {task->table(trained.validation, notes)});
    if (tables.of_masks != nullptr) measure_validation(out_, tables.of_masks, dataset, first, hardware_, notes, log_);
    const auto [metrics, labels] = task->names();
    folder_.record_result({.models = trained.models,
                           .labels = labels,
                           .metrics = metrics,
                           .candidates = over_folds(trained.candidates),
                           .chose_epoch = origin_->chose_epoch()},
                          plan.options);
    if (plan.model.covariates > 0) {
      for (const std::string& verdict : what_scans_add(out_).verdicts) log_.note(verdict);
    }
    if (plan.options.report && tables.of_exams != nullptr) {
      clock_.enter(stage::simple_models);
      write_simple_models(out_, dataset, first, *task,
                          first.on_features ? features_for(dataset, first).by_slice : at::Tensor());
    }
    clock_.stop();
    if (plan.options.report)
      write_report(out_, dataset, plan.options, hardware_.device, log_, [&] { folder_.finish(); });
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
  Hardware hardware_;
  std::optional<RunOrigin> origin_;  // only in the process that leads
  FrozenFeatures features_;
};

FitResult fit_in_group(const OpenDataset& open, const fs::path& data, const fs::path& out, FitOptions options, Log& log,
                       const Extensions& extensions) {
  const ProcessGroup group = ProcessGroup::launched();
  try {
    restrict_to_extensions(options, extensions, log);
    return with_plain_errors([&] { return Run(out, options, group, log, extensions).train(open, data); });
  } catch (const Stopped&) {
    throw;
  } catch (...) {
    group.fail();
    throw;
  }
}

}  // namespace

FitResult fit(const fs::path& data, const fs::path& out, const FitOptions& options, Log& log,
              const Extensions& extensions) {
  return fit_in_group(std::bind_front(open_dataset, data), data, out, options, log, extensions);
}

FitResult fit(const Manifest& manifest, const VolumeSource& source, const fs::path& out, const FitOptions& options,
              Log& log, const Extensions& extensions) {
  FitOptions declared = options;
  if (!manifest.outcomes.empty()) declare_outcomes(manifest.outcomes, declared.data);
  return fit_in_group(std::bind_front(make_dataset, manifest, source), {}, out, declared, log, extensions);
}

}  // namespace mri
