#include "train/src/options/inheriting.h"

#include "mri/base/config.h"
#include "volumes/internal/options/data_options.h"

namespace mri {

void inherit_layout(PredictOptions& options, DataOptions run) {
  DataOptions untouched;
  const Options own = describe_layout(options.data);
  const Options defaults = describe_layout(untouched);
  const Options inherited = describe_layout(run);
  for (size_t i = 0; i < own.size(); ++i) {
    const bool given = own[i].get() != defaults[i].get() || (options.given && options.given->names(own[i].name));
    if (!given) copy_value(inherited[i], own[i]);
  }
}

void inherit_targets(DataOptions& options, const DataOptions& learned) {
  options.labels = learned.labels;
  options.series = learned.series;
  options.classes = learned.classes;
  options.segment = learned.segment;
  options.with_masks = learned.with_masks;
  options.mask_series = learned.mask_series;
  options.mask_classes = learned.mask_classes;
  if (options.regions.empty()) options.regions = learned.regions;
  options.ordinal = learned.ordinal;
  options.covariates = learned.covariates;
  options.categories = learned.categories;
  options.slice_labels.clear();
}

}  // namespace mri
