// What --preset auto learns, and how it is judged, from the table alone.

#include <fmt/format.h>

#include "batching/internal/augment.h"
#include "train/src/options/heads.h"
#include "train/src/planning/choices.h"

namespace mri {
namespace {

// Whether the user has asked for nothing that only a trained network could obey.
bool leaves_recipe_open(const Deciding& run) {
  std::vector<std::string> names = {"encoder",         "weights",     "head",       "freeze-encoder", "norm",
                                    "widths",          "reach",       "unet-norm",  "members",        "pooling",
                                    "spatial-pooling", "adjacent",    "mirror",     "mirror-left",    "slice-labels",
                                    "encoder-lr",      "layer-decay", "drop-path",  "ridge-encoder",  "test-flip",
                                    "cascade",         "batching",    "batch-size", "slice-budget"};
  std::ranges::remove_copy(options_of_steps, std::back_inserter(names), "keep");  // which the preset sets
  AugmentOptions augment;
  for (const Option& option : describe(augment)) names.push_back(option.name);
  return std::ranges::all_of(names, [&](const std::string& name) { return run.draft.is_open(name); }) &&
         !run.draft.options.model.custom_encoder && !run.asked.has_own_loss && !run.asked.has_own_augmentation;
}

void choose_use_of_masks(Deciding& run, const Outline& table) {
  constexpr int least_patients = 5;
  Draft& draft = run.draft;
  if (draft.options.data.segment || table.patients_with_masks == 0) return;
  if (!table.has_targets && !draft.options.data.with_masks)
    return draft.choose("the table has masks, and no column of 0 and 1. --task names another to learn",
                        [](FitOptions& own) { own.data.segment = true; });
  if (!draft.options.data.with_masks && !draft.is_open("with-masks")) return;
  if (table.patients_with_masks < least_patients || table.exams > most_exams_for_ridge || !leaves_recipe_open(run) ||
      !run.lack_of_weights({}).empty()) {
    if (!draft.options.data.with_masks)
      draft.note("The table's masks are not used. With --with-masks, a U-Net would learn them too.");
    return;
  }
  draft.choose("masks show a head where to look, and new exams need none", [](FitOptions& own) {
    own.data.with_masks = true;
    own.learning.head = Head::ridge;
  });
}

void choose_folds(Draft& draft, const Outline& table) {
  constexpr int least_patients = 10, most_patients = 500;
  if (draft.options.data.segment || table.names_validation || table.patients < least_patients ||
      table.patients >= most_patients)
    return;
  draft.choose(fmt::format("a fifth of {} patients would be too few to judge by", table.patients),
               [&](FitOptions& own) { own.data.folds = table.folds > 1 ? table.folds : 5; });
}

}  // namespace

void choose_study(Deciding& run) {
  if (!run.facts.table) ask({Question::About::table, {run.draft.options}});
  choose_use_of_masks(run, *run.facts.table);
  choose_folds(run.draft, *run.facts.table);
}

}  // namespace mri
