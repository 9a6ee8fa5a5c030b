#include <ATen/ATen.h>

#include "models/internal/files/weights.h"
#include "train/src/candidates/context.h"
#include "train/src/step/evaluation.h"
#include "train/src/targets/covariate_model.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

std::vector<at::Tensor> withhold_patients(Manifest manifest, int networks) {
  std::vector<Exam*> train;
  for (const int exam : exams_in(manifest, Split::train)) train.push_back(&manifest.exams[exam]);
  const std::vector<std::vector<Exam*>> patients = line_up_patients(train, {train, manifest.labels, manifest.outcomes});
  std::vector<std::vector<int64_t>> parts(withheld_parts(networks));
  for (size_t patient = 0; patient < patients.size(); ++patient) {
    for (const Exam* exam : patients[patient])
      parts[patient % parts.size()].push_back(std::ranges::lower_bound(train, exam, std::less{}) - train.begin());
  }
  std::vector<at::Tensor> places;
  places.reserve(networks);
  for (int network = 0; network < networks; ++network) places.push_back(std::get<0>(at::tensor(parts[network]).sort()));
  return places;
}

}  // namespace

Fold make_fold(const RunContext& run, const Dataset& part, std::optional<int> number, Log& log) {
  const RunPlan& plan = run.plan;
  const auto map_exams = [&](const std::vector<int>& exams, const std::function<at::Tensor(const Batch&)>& rows_of) {
    const at::NoGradGuard no_grad;
    const Evaluation evaluation = by_this_process(run.hardware, plan.options);
    return rows_by_exam(
        exams, [&](const BatchVisit& visit) { for_each_batch(part, exams, evaluation, "Scoring", log, visit); },
        rows_of);
  };
  return {part,
          number,
          exams_in(part.manifest, Split::train),
          plan.candidates.size() > 1 ? withhold_patients(part.manifest, plan.options.model.members)
                                     : std::vector<at::Tensor>(),
          [&] { return CovariateModel(part, plan.options, plan.model).residuals(); },
          map_exams,
          log};
}

at::Tensor rows_by_exam(const std::vector<int>& exams, const std::function<void(const BatchVisit&)>& walk,
                        const std::function<at::Tensor(const Batch&)>& rows_of) {
  std::map<int, int64_t> place_of;
  for (const int exam : exams) place_of.emplace(exam, std::ssize(place_of));
  at::Tensor all;
  walk([&](const Batch& batch) {
    const at::Tensor rows = rows_of(batch).reshape({batch.weights.size(0), -1}).cpu();
    if (!all.defined()) all = at::empty({std::ssize(exams), rows.size(1)}, rows.options());
    for (int64_t slot = 0; slot < std::ssize(batch.exams); ++slot)
      all[place_of.at(batch.exams[slot])].copy_(rows[slot]);
  });
  return all;
}

std::vector<int> exams_at(const Fold& fold, const at::Tensor& places) {
  std::vector<int> exams;
  for (const int64_t place : std::span(places.const_data_ptr<int64_t>(), places.numel()))
    exams.push_back(fold.train[place]);
  return exams;
}

at::Tensor scores_by(const ModelDescription& model, const NamedTensors& weights, const std::vector<int>& exams,
                     const Fold& fold, at::Device device) {
  const std::shared_ptr<Model> built = make_model(model, {});
  load_state(*built, weights, "a candidate of the blend");
  built->eval();
  built->to(device);
  return fold.map_exams(exams, [&](const Batch& batch) { return built->forward(batch); }).to(at::kDouble);
}

NamedTensors without_output_layer(NamedTensors weights) {
  std::erase_if(weights,
                [](const auto& named) { return named.first.starts_with(OutputLayer::module_name + std::string(".")); });
  return weights;
}

}  // namespace mri
