// The paragraph that a paper's methods can start from.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "train/src/candidates/learning_text.h"
#include "train/src/report/outline.h"
#include "train/src/report/sections.h"
#include "train/src/targets/network_text.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

std::string on_exams(const FitOptions& options, const std::vector<Exam>& exams) {
  const bool named = std::ranges::any_of(exams, [](const Exam& exam) { return exam.patient != exam.id; });
  const auto count = [&](Split split) { return std::ranges::count(exams, split, &Exam::split); };
  std::string text = fmt::format("We used {}. ", count_exams(exams));
  if (count(Split::test) > 0)
    text +=
        fmt::format("Of these, {} were set aside as a test set, and had no part in any of this. ", count(Split::test));
  if (!options.data.fold_column.empty()) {
    std::set<std::string> names;
    for (const Exam& exam : exams) names.insert(fold_label(exam));
    names.erase("");
    return text + fmt::format("We cross-validated on {} exams, holding out one {} at a time{}. ", count(Split::train),
                              options.data.fold_column,
                              names.empty() ? "" : fmt::format(" ({})", fmt::join(names, ", ")));
  }
  if (options.data.folds > 0) {
    return text + fmt::format("We cross-validated on {} exams in {} folds{}. ", count(Split::train), options.data.folds,
                              named ? ", with no patient in two" : "");
  }
  return text + fmt::format("We trained on {} exams and validated on {}{}. ", count(Split::train), count(Split::valid),
                            named ? ", with no patient in both" : "");
}

std::string on_intensity(const Intensity& intensity) {
  if (intensity.kind == Intensity::Kind::window)
    return fmt::format("clipped to the window from {:g} to {:g}", intensity.low, intensity.high);
  if (intensity.kind == Intensity::Kind::zscore) return "standardised";
  std::string scaled = "scaled by its 1st and 99th percentiles";
  if (intensity.kind == Intensity::Kind::percentile) return scaled;
  Cells maps;
  for (const auto& [series, ends] : intensity.maps)
    maps.push_back(fmt::format("{} from {:g} to {:g}", series, ends[0], ends[1]));
  return fmt::format("{}, without its background and with outliers clipped{}", scaled,
                     maps.empty() ? "" : ", but quantitative maps had one scale in all exams (" + listed(maps) + ")");
}

std::string on_preparation(const FitOptions& options) {
  const PrepareOptions& prepare = options.prepare;
  const std::string fitted = prepare.spacing ? fmt::format("resampled to {} mm and cropped or padded", *prepare.spacing)
                             : prepare.fit == Fit::crop ? "cropped or padded"
                                                        : "scaled";
  std::string text = fmt::format(
      "Slices{0} were {4}{1} to {2} \u00d7 {2} pixels, and each stack's intensities were {3}. Stacks were not "
      "resampled in depth. ",
      options.data.series.size() > 1 ? " of the series " + listed(options.data.series) : "", fitted, prepare.size,
      on_intensity(prepare.intensity),
      prepare.crop_to.empty()     ? ""
      : prepare.crop_to == "mask" ? "centred on the given mask, "
                                  : "centred on a first segmentation, ");
  if (prepare.mirror_left) text += "Left limbs were mirrored to right, by their DICOM laterality. ";
  return text;
}

std::string on_augmentation(const FitOptions& options) {
  const AugmentOptions& augment = options.augment;
  Cells parts;
  if (augment.enabled) {
    if (augment.rotation > 0) parts.push_back(fmt::format("rotation (\u00b1{:g}\u00b0)", augment.rotation));
    for (const auto& [name, share] :
         {std::pair("shift", augment.shift), {"scaling", augment.scale}, {"contrast", augment.contrast}}) {
      if (share > 0) parts.push_back(fmt::format("{} (\u00b1{:g}%)", name, 100 * share));
    }
    for (const auto& [name, strength] : {std::pair("gamma", augment.gamma),
                                         {"bias fields", augment.bias_field},
                                         {"noise", augment.noise},
                                         {"blur", augment.blur},
                                         {"loss of resolution", augment.low_resolution},
                                         {"smooth warps", augment.warp},
                                         {"tilts out of plane", augment.tilt}}) {
      if (strength > 0) parts.emplace_back(name);
    }
    if (augment.flip != Flip::none) parts.push_back(word_for("flip", options) + " flips");
  }
  const std::string some =
      augment.enabled && augment.move_share < 1
          ? fmt::format("Rotation, shift and scaling applied to {:g}% of stacks. ", 100 * augment.move_share)
          : "";
  if (options.sampling.slices) parts.push_back(fmt::format("a choice of {} slices", *options.sampling.slices));
  if (options.sampling.drop_series > 0)
    parts.push_back(fmt::format("omission of series ({:g}%)", 100 * options.sampling.drop_series));
  return parts.empty() ? "There was no augmentation. "
                       : fmt::format("Training was augmented by random {}. {}", listed(parts), some);
}

}  // namespace

std::string describe_methods(const FitOptions& options, const ModelDescription& model, const FitResult& result,
                             const std::vector<Exam>& exams, const RunTables& tables) {
  std::string text =
      on_exams(options, exams) + on_preparation(options) + describe_network(options) + on_augmentation(options) +
      describe_learning(options, result,
                        (model.blended.empty() ? model : model.blended.front()).spatial_pooling == "focal");
  for (const Targets* targets : targets_of(options)) text += targets->after_training(options, tables);
  return text;
}

}  // namespace mri
