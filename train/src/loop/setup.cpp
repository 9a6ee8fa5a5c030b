#include "train/src/loop/setup.h"

#include "train/internal/statistics/target_kinds.h"
#include "train/src/options/applicability.h"
#include "train/src/options/defaults.h"
#include "train/src/options/open_options.h"
#include "train/src/run/model_file.h"

namespace mri {

Setup set_up(FitOptions asked, bool resumes, const ProcessGroup& group, Log& log) {
  const OpenOptions open(asked, log);
  const auto is_open = [&](const char* name) { return open.has(name); };
  if (!resumes && asked.preset == "auto" && !asked.data.has_masks() &&
      std::ranges::all_of(
          std::array{"head", "freeze-encoder", "augment", "pooling", "epochs", "lr", "weights", "slice-labels"},
          is_open) &&
      !encoder_spec(with_encoder(asked).model).hub_name.empty()) {
    open.choose(
        asked,
        {{"freeze-encoder", "1"},
         {"augment", "0"},
         {"spatial-pooling", "layout"},
         {"pooling", "layout"},
         {"head", "ridge"}},
        "ridge on pretrained features and on pixels needs few exams. To fine-tune instead, pass --head trained");
  }
  asked = with_weights_of_run(std::move(asked));
  Setup setup{
      with_defaults(resumes ? asked : with_defaults_for_amounts(without_ignored(asked, target_choices(), log), log),
                    log, group.size),
      {}};
  setup.hardware = choose_hardware(setup.options.runtime, log, group);
  return setup;
}

}  // namespace mri
