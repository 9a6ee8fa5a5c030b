// The paragraph that a paper's methods can start from.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "train/internal/statistics/mask_figures.h"
#include "train/internal/statistics/target_kinds.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/report/sections.h"

namespace mri {
namespace {

// Such as "a, b and c".
std::string listed(const Cells& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

// The word that an option has in config.toml.
std::string word_for(std::string_view name, FitOptions options) {
  return std::get<std::string>(option_named(all_of(describe(options)), name).get());
}

std::string on_exams(const FitOptions& options, const std::vector<Exam>& exams) {
  std::set<std::string_view> patients;
  for (const Exam& exam : exams) patients.insert(exam.patient);
  const bool named = std::ranges::any_of(exams, [](const Exam& exam) { return exam.patient != exam.id; });
  const auto count = [&](Split split) { return std::ranges::count(exams, split, &Exam::split); };
  std::string text =
      fmt::format("We used {} MRI exams{}. ", exams.size(),
                  named ? fmt::format(" of {} patients", patients.size()) : ", each taken as one patient");
  if (count(Split::test) > 0)
    text += fmt::format("Of these, {} were set aside as a test set, and are in none of these figures. ",
                        count(Split::test));
  if (options.data.folds > 0) {
    return text + fmt::format("We cross-validated on {} exams in {} folds, with no patient in two. ",
                              count(Split::train), options.data.folds);
  }
  return text + fmt::format("We trained on {} exams and validated on {}, with no patient in both. ",
                            count(Split::train), count(Split::valid));
}

std::string on_masks(const FitOptions& options) {
  const ModelOptions& model = options.model;
  const std::string encoder = word_for("encoder", options);
  std::string text = "A 2D U-Net with random initial weights segmented each slice. ";
  if (encoder != "unet") {
    text = fmt::format(
        "A residual U-Net (widths {}; {} normalisation; convolutions across slices at distances of {}{}) segmented "
        "whole scans, with "
        "deep supervision. "
        "Its probabilities were {}interpolated to each scan's own grid. ",
        fmt::join(model.widths, ", "), model.unet_norm == UNetNorm::batch ? "batch" : "instance",
        fmt::join(model.reach, ", "),
        encoder == "resunet" ? ""
                             : fmt::format("; {} from {} weights as its contracting half", encoder,
                                           options.weights == "none" ? "random" : "pretrained"),
        options.masks.mirror == true ? "averaged with those of a mirrored pass, and " : "");
  }
  if (model.members > 1)
    text += fmt::format(
        "{} such networks learned side by side from different first weights, and their logits were averaged. ",
        model.members);
  if (options.min_component > 1) text += fmt::format("Pieces of under {} voxels were removed. ", options.min_component);
  if (const Cells& classes = options.masks.largest_piece; !classes.empty() && classes != Cells{"none"})
    text += fmt::format("Only the largest piece was kept of class {}. ", listed(classes));
  return text;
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

std::string on_model(const FitOptions& options) {
  const PrepareOptions& prepare = options.prepare;
  const std::string fitted = prepare.spacing ? fmt::format("resampled to {} mm and cropped or padded", *prepare.spacing)
                             : prepare.fit == Fit::crop ? "cropped or padded"
                                                        : "scaled";
  std::string text = fmt::format(
      "Slices{0} were {4}{1} to {2} \u00d7 {2} pixels, and each stack's intensities were {3}. Stacks were not "
      "resampled in depth{5}. ",
      options.data.series.size() > 1 ? " of the series " + listed(options.data.series) : "", fitted, prepare.size,
      on_intensity(prepare.intensity),
      prepare.crop_to.empty()     ? ""
      : prepare.crop_to == "mask" ? "centred on the given mask, "
                                  : "centred on a first segmentation, ",
      options.data.has_masks() && options.data.series.size() > 1 && options.data.mask_series.empty()
          ? ", except onto the first series' grid"
          : "");
  if (prepare.mirror_left) text += "Left limbs were mirrored to right, by their DICOM laterality. ";
  const char* neighbours = options.model.adjacent ? " with its two neighbours" : "";
  if (options.data.segment) return text + on_masks(options);
  Cells learned = options.data.labels;
  for (const Outcome& outcome : outcomes_in(options.data)) learned.push_back(outcome.name());
  if (options.data.with_masks) {
    return text + on_masks(options) +
           fmt::format(
               "A linear head predicted {} from the predicted volumes, their shares{} and the network's pooled "
               "features. ",
               listed(learned), options.data.covariates.empty() ? "" : ", " + listed(options.data.covariates) + ",");
  }
  const std::filesystem::path weights = options.weights;
  return text +
         fmt::format(
             "An encoder ({}, {} {}) saw each slice{}. Its features were pooled within slices ({}) and over "
             "slices ({}), and a head predicted {}{}. ",
             word_for("encoder", options), options.model.freeze_encoder ? "frozen at" : "trained from",
             weights == "none" ? "random weights"
                               : "the weights " + (weights.is_absolute() ? weights.filename() : weights).string(),
             neighbours, word_for("spatial-pooling", options), word_for("pooling", options), listed(learned),
             options.data.covariates.empty() ? ""
                                             : fmt::format(" from them and from {}, which were scaled on the training "
                                                           "exams; a missing value was marked, and stood at the mean",
                                                           listed(options.data.covariates)));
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

std::string on_learning(const FitOptions& options, const FitResult& result) {
  const LearningOptions& learning = options.learning;
  if (learning.head == Head::ridge) {
    return "The head was a blend of ridge regressions, one on each kind of standardised feature. Their strengths, "
           "their weights and the "
           "scale of the result were chosen by leaving out one training patient at a time. ";
  }
  Cells settings = {fmt::format("learning rate {:g}", learning.lr.value_or(0))};
  if (learning.encoder_lr && !options.model.freeze_encoder)
    settings.push_back(fmt::format("{:g} in the encoder", *learning.encoder_lr));
  settings.push_back(word_for("lr-scheduler", options) + " schedule");
  if (learning.warmup > 0) settings.push_back(fmt::format("warm-up of {:g} epochs", learning.warmup));
  settings.push_back(fmt::format("weight decay {:g}", learning.weight_decay));
  if (learning.clip_norm > 0) settings.push_back(fmt::format("gradients clipped at {:g}", learning.clip_norm));
  if (learning.layer_decay < 1) settings.push_back(fmt::format("layer-wise decay {:g}", learning.layer_decay));
  if (options.model.dropout > 0) settings.push_back(fmt::format("dropout {:g}", options.model.dropout));
  if (options.model.drop_path > 0) settings.push_back(fmt::format("stochastic depth {:g}", options.model.drop_path));
  if (learning.ema > 0) settings.push_back(fmt::format("weights averaged with decay {:g}", learning.ema));
  if (options.plan.slice_budget && options.plan.batching == Batching::packed) {
    settings.push_back(
        fmt::format("up to {} slices an update", *options.plan.slice_budget * learning.accumulate.value_or(1)));
  } else if (options.plan.batch_size) {
    settings.push_back(fmt::format("{} exams an update", *options.plan.batch_size * learning.accumulate.value_or(1)));
  }
  settings.push_back(fmt::format("seed {}", learning.seed));
  Cells losses;
  if (options.data.has_masks()) losses.emplace_back("cross-entropy plus Dice loss");
  if (!options.data.labels.empty())
    losses.emplace_back(learning.balance_classes ? "class-balanced cross-entropy" : "cross-entropy");
  if (!options.data.ordinal.empty()) losses.back() += " (with cumulative logits for grades)";
  if (!options.data.slice_labels.empty()) losses.emplace_back("the cross-entropy of labelled slices");
  for (const auto& [kind, columns] : options.data.outcomes) losses.push_back(target_kinds().at(kind).loss_name);
  Cells metrics = result.metrics;
  metrics.erase(std::unique(metrics.begin(), metrics.end()), metrics.end());
  return fmt::format(
      "{} minimised {} for {} epochs{} ({}). {}. ",
      learning.optimizer == Optimizer::muon ? "Muon, with AdamW for all but the convolutions," : "AdamW",
      listed(losses), learning.epochs,
      learning.patience > 0 ? fmt::format(", or until {} in a row had not improved validation", learning.patience) : "",
      fmt::join(settings, ", "),
      result.chose_epoch && learning.epochs > 1
          ? fmt::format("The epoch with the best validation {} was kept, which biases the validation figures upwards",
                        listed(metrics))
          : "The last epoch was kept");
}

std::string on_blend(const FitOptions& options) {
  if (options.learning.head != Head::blend) return "";
  const int members = options.model.members;
  return fmt::format(
      "{} without {} of the training patients{}. The scores were blended with those of ridge regressions on a frozen "
      "{}'s "
      "features and on measures of the greys, with weights that were fitted on the withheld patients. ",
      members == 1 ? "This network was trained" : fmt::format("{} such networks were trained, each", members),
      members == 1 ? "a sixth" : fmt::format("1/{}", members),
      options.learning.test_flip ? ", and without flips where sides told a target in the training exams" : "",
      options.learning.ridge_encoder == same_encoder ? word_for("encoder", options) : options.learning.ridge_encoder);
}

std::string on_thresholds(const Predictions& predictions) {
  using Kind = ThresholdRule::Kind;
  std::map<std::string, Cells> labels_by_rule;
  const std::vector<bool> likeliest = called_if_likeliest(predictions);
  for (size_t label = 0; label < predictions.labels.size(); ++label) {
    if (likeliest[label]) continue;
    const auto [kind, value] = predictions.rules.at(label);
    labels_by_rule[kind == Kind::youden ? "chosen by Youden's index"
                   : kind == Kind::fixed
                       ? fmt::format("fixed at {:g}", value)
                       : fmt::format("chosen for a {} of {:g}",
                                     kind == Kind::sensitivity ? "sensitivity" : "specificity", value)]
        .push_back(predictions.labels[label]);
  }
  Cells parts;
  for (const auto& [rule, labels] : labels_by_rule)
    parts.push_back(labels_by_rule.size() > 1 ? fmt::format("{} ({})", rule, fmt::join(labels, ", ")) : rule);
  return (parts.empty() ? "" : fmt::format("Thresholds were {}. ", listed(parts))) +
         (std::ranges::count(likeliest, true) > 0 ? "An exam was called its likeliest class. " : "");
}

std::string on_statistics(const FitOptions& options, const Predictions* predictions) {
  std::string of_outcomes;
  if (options.data.has_masks()) {
    of_outcomes = fmt::format(
        "Dice, HD95, surface Dice (within {:g} mm) and errors of volume are means over exams, with Student's 95% "
        "intervals from a jackknife over patients. ",
        options.masks.surface_tolerance.value_or(default_surface_tolerance));
  }
  if (predictions == nullptr) return of_outcomes;
  for (const auto& [kind, columns] : options.data.outcomes) of_outcomes += target_kinds().at(kind).methods;
  if (!options.data.ordinal.empty()) of_outcomes += "Kappa has quadratic weights for grades. ";
  if (predictions->labels.empty()) return of_outcomes;
  const bool in_folds = options.data.folds > 0;
  const std::string fitted_on =
      in_folds ? "For each fold, calibration and any thresholds used the other folds' exams only, and the AUC compares "
                 "exams within folds."
               : fmt::format(
                     "For these figures, calibration and any thresholds were cross-fitted: each of {} blocks of "
                     "the validation patients took them from the others.",
                     patient_block_count);
  return of_outcomes +
         fmt::format(
             "Probabilities were calibrated by logistic regression on the logits, shrunk towards the model's own. {}{} "
             "The AUC's 95% interval is from DeLong's variance on the logit scale, or a jackknife over patients where "
             "they have several exams, and is widened for few patients{}. Shares have Wilson's intervals, adjusted for "
             "repeated patients. ",
             on_thresholds(*predictions), fitted_on, in_folds ? " and for the dependence between folds" : "");
}

}  // namespace

std::string describe_methods(const FitOptions& options, const FitResult& result, const std::vector<Exam>& exams,
                             const Predictions* predictions, const std::string& versions) {
  return on_exams(options, exams) + on_model(options) + on_augmentation(options) + on_learning(options, result) +
         on_blend(options) + on_statistics(options, predictions) + fmt::format("The software was {}.", versions);
}

}  // namespace mri
