#pragma once

#include "train/src/options/defaults.h"
#include "train/src/planning/planning.h"
#include "train/src/step/trainer.h"
#include "train/src/targets/task.h"

namespace mri::testing {

inline FitOptions with_defaults(FitOptions options, Log& log) {
  resolve_defaults(options, log);
  return options;
}

/// For exactly these resolved options: as for a run that resumes, which chooses nothing anew.
inline ModelPlan plan_as_given(const Dataset& dataset, FitOptions options, const Hardware& hardware,
                               const Extensions& extensions = {}) {
  struct Given : DataSource {
    Dataset open(DatasetRequest /*request*/, Log& /*log*/) override { return dataset; }
    Organ organ(const DatasetRequest& /*request*/, Log& /*log*/) override { throw Error("nothing is centred"); }
    Dataset dataset;
  } source;
  source.dataset = dataset;
  declare_data(dataset, options);
  if (!options.model.widths.empty() && options.model.unet_norm == UNetNorm::automatic)
    options.model.unet_norm = options.sampling.slices ? UNetNorm::batch : UNetNorm::stack;
  const ModelDescription model = describe_model(options, dataset.slice_labels.names);
  Log quiet;  // with_defaults() has said what there is to say of them
  const RunPlan plan = Planning(options, model, extensions, hardware, source, quiet).finish();
  return static_cast<const ModelPlan&>(plan.candidates.front());
}

inline Trainer trainer_for(const Dataset& dataset, const FitOptions& options, const Hardware& hardware, Log& log,
                           const Extensions& extensions = {}) {
  return {dataset, plan_as_given(dataset, options, hardware, extensions), hardware, log, extensions};
}

}  // namespace mri::testing
