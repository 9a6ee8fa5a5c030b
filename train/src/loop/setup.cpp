#include "train/src/loop/setup.h"

#include "train/src/options/applicability.h"
#include "train/src/options/defaults.h"
#include "train/src/run/model_file.h"

namespace mri {

Setup set_up(FitOptions asked, bool resumes, const ProcessGroup& group, Log& log) {
  asked = with_weights_of_run(std::move(asked));
  Setup setup{
      with_defaults(resumes ? asked : with_defaults_for_amounts(without_ignored(asked, log), log), log, group.size),
      {}};
  setup.hardware = choose_hardware(setup.options.runtime, log, group);
  return setup;
}

}  // namespace mri
