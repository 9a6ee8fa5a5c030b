#include "train/src/targets/network_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/train/target_kinds.h"
#include "train/src/options/heads.h"
#include "train/src/targets/table_parts.h"

namespace mri {
namespace {

std::string on_masks(const FitOptions& options) {
  const ModelOptions& model = options.model;
  const std::string encoder = word_for("encoder", options);
  std::string text = "A 2D U-Net with random initial weights segmented each slice. ";
  if (measures_masks(options)) {
    text = fmt::format(
        "Three small decoders segmented the maps of a frozen {} ({} weights), and their logits were averaged. Each "
        "learned "
        "for {} steps by Muon, with cross-entropy plus Dice loss, and without a third of the training patients, whose "
        "masks "
        "it predicted for the head. ",
        encoder, options.weights == "none" ? "random" : "pretrained", 100 * options.learning.epochs);
  } else if (encoder != "unet") {
    text = fmt::format(
        "A residual U-Net (widths {}; {} normalisation; convolutions across slices at distances of {}{}) segmented "
        "whole scans, with "
        "deep supervision. "
        "Its probabilities were {}interpolated to each scan's own grid. ",
        fmt::join(model.widths, ", "), model.unet_norm == UNetNorm::batch ? "batch" : "instance",
        fmt::join(model.reach, ", "),
        encoder == "resunet" ? (options.weights == "none" ? "" : "; started from an earlier U-Net")
                             : fmt::format("; {} from {} weights as its contracting half", encoder,
                                           options.weights == "none" ? "random" : "pretrained"),
        options.masks.mirror == true ? "averaged with those of a mirrored pass, and " : "");
  }
  if (model.members > 1)
    text += fmt::format(
        "{} such networks learned side by side from different first weights, and their logits were averaged. ",
        model.members);
  if (model.cascade > 1)
    text += fmt::format(
        "It ran in two stages: one on slices shrunk {} times, and one at full resolution on up to three windows around "
        "what the first had found. ",
        model.cascade);
  if (options.min_component > 1)
    text += fmt::format("Pieces of under {} voxels were removed. ", *options.min_component);
  if (!options.min_component && encoder != "unet")
    text +=
        "Pieces under a tenth of the smallest that had found a lesion were removed, if other patients' held-out "
        "predictions showed them to be mostly false. ";
  if (!options.data.regions.empty())
    text += "The Dice loss also covered the regions, which each voxel's class had to agree with first. ";
  if (const Cells& classes = options.masks.largest_piece; !classes.empty() && classes != Cells{"none"})
    text += fmt::format("Only the largest piece was kept of class {}. ", listed(classes));
  if (options.data.series.size() > 1 && options.data.mask_series.empty())
    text += "The series were its channels, resampled onto the first one's grid. ";
  return text;
}

}  // namespace

std::string describe_network(const FitOptions& options) {
  const char* neighbours = options.model.adjacent ? " with its two neighbours" : "";
  if (options.data.segment) return on_masks(options);
  Cells learned = options.data.labels;
  for (const Outcome& outcome : outcomes_in(options.data)) learned.push_back(outcome.name());
  if (measures_masks(options)) {
    return on_masks(options) +
           fmt::format(
               "A head predicted {} from {}the volumes, shapes and places of the predicted masks, and the encoder's "
               "features within them, around them and over whole slices. ",
               listed(learned), options.data.covariates.empty() ? "" : listed(options.data.covariates) + ", ");
  }
  if (options.data.with_masks) {
    return on_masks(options) +
           fmt::format(
               "A linear head predicted {} from the predicted volumes, their shares{} and the network's pooled "
               "features. ",
               listed(learned), options.data.covariates.empty() ? "" : ", " + listed(options.data.covariates) + ",");
  }
  const std::filesystem::path weights = options.weights;
  return fmt::format(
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

}  // namespace mri
