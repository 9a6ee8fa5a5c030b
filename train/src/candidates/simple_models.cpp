#include "train/src/candidates/simple_models.h"

#include <ATen/ATen.h>

#include "base/internal/files.h"
#include "batching/internal/slice_store.h"
#include "train/internal/run/layout.h"
#include "train/src/candidates/ridge.h"
#include "train/src/candidates/ridge_regression.h"
#include "train/src/targets/covariate_model.h"

namespace mri {
namespace {

constexpr int64_t voxels_a_side = 16;
// More would hold up the report.
constexpr int64_t most_exams_to_learn_from = 3000;

// [exams, series * width], with zeros for test exams and missing series. `row_of` also gets a stack's first slice.
at::Tensor design_by_stack(const Dataset& dataset, int64_t width,
                           const std::function<at::Tensor(const CachedStack&, int64_t first)>& row_of) {
  const at::Tensor design = at::zeros({std::ssize(dataset.stacks), std::ssize(dataset.manifest.series), width});
  int64_t first = 0;
  for (int64_t exam = 0; exam < design.size(0); ++exam) {
    for (int64_t series = 0; series < design.size(1); ++series) {
      const CachedStack& stack = dataset.stacks[exam][series];
      if (stack.depth > 0 && dataset.manifest.exams[exam].split != Split::test)
        design[exam][series].copy_(row_of(stack, first).flatten());
      first += stack.depth;
    }
  }
  return design.flatten(1);
}

ExamRows by_ridge(const at::Tensor& design, const Dataset& dataset, const ModelPlan& plan) {
  ModelDescription model = plan.model;
  model.measurements = 0;
  ExamRows rows;
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
    const Dataset part = with_fold_held_out(dataset, fold);
    const std::vector<int> train = exams_in(part.manifest, Split::train);
    CovariateModel layer(part, plan.options, model);
    const int64_t every = (std::ssize(train) + most_exams_to_learn_from - 1) / most_exams_to_learn_from;
    const at::Tensor passed_over = (at::arange(std::ssize(train)).remainder(every) != 0).unsqueeze(1);
    const RidgeBlend ridge = fit_ridge(design.index_select(0, at::tensor(train)), {{at::arange(design.size(1))}},
                                       layer.residuals().masked_fill(passed_over, NAN), patients_of(part, train));
    const auto [slope, shift] = layer.weigh(ridge.held_out);
    const at::Tensor valid = design.index_select(0, at::tensor(exams_in(part.manifest, Split::valid)));
    rows.merge(layer.rows(Split::valid, at::linear(valid.to(at::kDouble), ridge.weight, ridge.bias) * slope + shift));
  }
  return rows;
}

}  // namespace

void write_simple_models(const std::filesystem::path& run, const Dataset& dataset, const ModelPlan& plan,
                         const Task& task, const at::Tensor& features) {
  const auto write = [&](const std::filesystem::path& file, const at::Tensor& design) {
    make_folder(file.parent_path());
    write_file(file, {task.table(by_ridge(design, dataset, plan), {})});
  };
  write(run / pixels_table,
        design_by_stack(dataset, voxels_a_side * voxels_a_side * voxels_a_side, [](const CachedStack& stack, int64_t) {
          return at::adaptive_avg_pool3d(greys_of(stack).unsqueeze(0), {voxels_a_side, voxels_a_side, voxels_a_side});
        }));
  if (!features.defined()) return;
  const int64_t width = Classifier(plan.model, plan.build()).feature_kinds().front().count;
  const at::Tensor plain = features.narrow(1, 0, width);
  write(run / features_table, design_by_stack(dataset, 2 * width, [&](const CachedStack& stack, int64_t first) {
          const at::Tensor own = plain.narrow(0, first, stack.depth);
          return at::cat({own.mean(0), own.amax(0)});
        }));
}

}  // namespace mri
