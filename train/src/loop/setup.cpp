#include "train/src/loop/setup.h"

#include "train/internal/statistics/target_kinds.h"
#include "train/src/loop/automatic_labels.h"
#include "train/src/options/applicability.h"
#include "train/src/options/defaults.h"
#include "train/src/options/open_options.h"
#include "train/src/run/model_file.h"

namespace mri {

Setup set_up(FitOptions asked, bool resumes, const ProcessGroup& group, Log& log, const Extensions& extensions) {
  const OpenOptions open(asked, log);
  asked = with_weights_of_run(std::move(asked));
  if (!resumes && asked.preset == "auto" && !asked.data.has_masks())
    asked = with_recipe_for_labels(std::move(asked), open, !extensions.loss && !extensions.augmentation);
  if (!resumes) asked = with_implied(std::move(asked), log);
  Setup setup{
      with_defaults(resumes ? asked : with_defaults_for_amounts(without_ignored(asked, target_choices(), log), log),
                    log, group.size),
      {}};
  setup.hardware = choose_hardware(setup.options.runtime, log, group);
  return setup;
}

}  // namespace mri
