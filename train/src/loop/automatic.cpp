#include "train/src/loop/automatic.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mri/models/encoder.h"
#include "train/internal/run/layout.h"
#include "train/src/loop/automatic_labels.h"
#include "train/src/loop/fingerprint.h"
#include "train/src/loop/logs.h"
#include "train/src/loop/summary.h"
#include "train/src/loop/timing.h"
#include "train/src/options/defaults.h"
#include "train/src/tasks/mask_rules.h"
#include "train/src/tasks/segmentation.h"

namespace mri {
namespace {

constexpr double default_minutes = 30;
// Resolution gives way until a model gets so many updates on masks.
constexpr double wanted_updates = 3000;
constexpr int least_size_to_shrink_to = 96, greatest_size = 384;
constexpr double least_epochs_for_artefacts = 15;
constexpr int slab_slices = 48;
// Beyond these, a model gains nothing more, or learns its exams by heart.
constexpr int most_epochs_on_masks = 1000, most_epochs_on_labels = 40;
constexpr double least_epochs_in_a_blend = 5;

double seconds_for(const FitOptions& options) { return 60 * options.minutes.value_or(default_minutes); }

Dataset probe_data(const OpenDataset& open_data, const FitOptions& options, Log& log) {
  DatasetRequest request = request_for(options);
  request.prepare = probe_of(options.prepare);
  ProgressLog quiet(log);
  Dataset probe = open_data(request, quiet);
  introduce_data(probe, options, quiet);
  return probe;
}

int size_to_hold(double pixels) { return std::max(16, 8 * static_cast<int>(std::ceil(pixels / 8 - 1e-6))); }

// The next size up that the run's encoder takes.
int size_for_encoder(int size, const FitOptions& options) {
  if (encoder_spec(options.model).make == nullptr) return size;
  const std::shared_ptr<Model> model = make_model(describe_classifier(options.model, 1, {{}}), {});
  for (;; size += 2) {
    try {
      encoder_in(*model)->check_size(size);
      return size;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next size is tried
    }
  }
}

struct Field {
  double side;  // in mm or pixels, as the Fingerprint's
  const char* holds;
};

// With a margin for new exams.
Field field_for(const FitOptions& options, const Fingerprint& found, const std::optional<Organ>& organ) {
  if (organ) return {organ->field, "the organ"};
  // The folds share one field, so no fold's masks may shape it.
  if (options.data.has_masks() && options.data.folds > 0)
    return {std::min(found.widest, found.has_sizes ? 1.05 * found.widest_body : found.widest), "every body"};
  if (found.has_sizes && found.field_of_masks && 1.25 * *found.field_of_masks < found.field)
    return {1.25 * *found.field_of_masks, "every training mask, with a margin"};
  if (found.has_sizes && !options.data.has_masks() && 1.05 * found.field_of_body < found.field)
    return {1.05 * found.field_of_body, "the body"};
  return {std::max(found.field, found.widest_mask), "nearly every slice"};
}

void choose_grid(FitOptions& options, const OpenOptions& open, const Fingerprint& found, double affordable_side,
                 const std::optional<Organ>& organ) {
  const auto [field, holds] = field_for(options, found, organ);
  const char* unit = found.has_sizes ? "mm" : "pixels";
  const int whole = size_to_hold(field / options.prepare.spacing.value_or(found.pixel));
  const int affordable = static_cast<int>(affordable_side) / 8 * 8;
  const int wanted = options.data.has_masks()
                         ? std::min(whole, std::clamp(affordable, least_size_to_shrink_to, greatest_size))
                         : affordable;
  const bool keeps_pixels = options.prepare.spacing || options.prepare.fit == Fit::crop;
  const int size = !open.has("size") ? options.prepare.size
                                     : size_for_encoder(keeps_pixels ? std::min(whole, 2048) : wanted, options);
  OpenOptions::Values values = {{"size", std::to_string(size)}};
  if (found.has_sizes && open.has("fit")) {
    values.emplace_back(
        "spacing", size == whole ? fmt::format("{:.5g}", found.pixel) : fmt::format("{:.3g}", 1.005 * field / size));
  } else if (open.has("spacing") && (size == whole || organ) && !found.some_have_sizes) {
    values.emplace_back("fit", "crop");
  }
  open.choose(options, values,
              fmt::format("{:.0f} {} hold {}, {}", field, unit, holds,
                          size < whole ? fmt::format("and the time does not allow the scans' own {} pixels", whole)
                                       : "and no detail is lost"));
}

// How many networks could each converge in what one would spend on `epochs`.
int members_for(const Dataset& dataset, const RunPlan& plan, double epochs) {
  constexpr double epochs_to_converge = 20, most_members = 4;
  if (!plan.options.data.segment || plan.model.encoder != "resunet") return 1;
  const Dataset part = with_fold_held_out(dataset, folds_to_train(dataset.manifest).front());
  const auto exams = static_cast<double>(exams_in(part.manifest, Split::train).size());
  const double enough = std::max(
      epochs_to_converge, wanted_updates * *plan.options.plan.batch_size * *plan.options.learning.accumulate / exams);
  return static_cast<int>(
      plan.hardware.group.max(static_cast<int64_t>(std::clamp(epochs / enough, 1.0, most_members))));
}

FitOptions with_field_for(const Organ& organ, FitOptions options, const OpenOptions& open) {
  if (!open.has("spacing") || !open.has("fit")) return options;
  const std::string spacing = fmt::format("{:.3g}", std::clamp(organ.field / options.prepare.size, 0.01, 100.0));
  open.choose(options, {organ.has_sizes ? std::pair("spacing", spacing) : std::pair("fit", std::string("crop"))},
              "so that the organ fills the field");
  return options;
}

}  // namespace

FitOptions with_geometry_chosen(const OpenDataset& open_data, FitOptions options, const OpenOptions& open,
                                const Hardware& hardware, const std::optional<Organ>& organ, Log& log) {
  if (options.preset != "auto") return organ ? with_field_for(*organ, options, open) : options;
  Dataset probe = probe_data(open_data, options, log);
  Fingerprint found = fingerprint_of(probe);
  if (found.leaner_plane != Plane::unknown && open.has("slice-plane") && open.has("slice-axis") &&
      options.data.slice_labels.empty() && !organ) {
    constexpr std::array names = {"", "axial", "coronal", "sagittal"};
    open.choose(options, {{"slice-plane", names.at(static_cast<size_t>(found.leaner_plane))}},
                "the voxels are about cubes, and these slices need the least padding");
    probe = probe_data(open_data, options, log);
    found = fingerprint_of(probe);
  }
  // An amount needs the whole scan, so a run with labels takes no slabs.
  if (options.data.segment && 2 * found.depth > 3 * slab_slices)
    open.choose(options, {{"train-slices", std::to_string(slab_slices)}},
                fmt::format("whole scans of {} slices would leave few updates", found.depth));

  if (!options.data.has_masks()) {
    const int side = size_to_hold(field_for(options, found, organ).side / found.pixel);
    choose_grid(options, open, found,
                choose_networks(probe, found, side, seconds_for(options), options, open, hardware), organ);
    return options;
  }
  const size_t train = exams_in(probe.manifest, Split::train).size();
  const int slices = std::min(found.depth, options.sampling.slices.value_or(found.depth));
  const double pixels = pixels_a_second(probe, options, hardware) * hardware.group.size * 0.7 * seconds_for(options) /
                        std::max(1, options.data.folds);
  const double exams_seen = wanted_updates * *options.plan.batch_size * *options.learning.accumulate;
  const double affordable_side = std::sqrt(pixels / exams_seen / slices);
  choose_grid(options, open, found, affordable_side, organ);
  if (!has_residual_unet(options)) return options;

  // Twice the width takes three times as long.
  const double to_spare = std::pow(affordable_side / options.prepare.size, 2);
  std::vector<int> widths = widths_for(options.prepare.size);
  for (int& width : widths) width *= to_spare >= 12 ? 2 : 1;
  open.choose(
      options, {{"widths", fmt::to_string(fmt::join(widths, ","))}, {"batch-size", to_spare >= 24 ? "2" : "1"}},
      to_spare >= 12 ? "there is time for a wide network" : "a narrow network on single exams gets the most updates");
  const double epochs = pixels / (std::pow(options.prepare.size, 2) * slices * static_cast<double>(train));
  if (options.augment.enabled && epochs < least_epochs_for_artefacts) {
    open.choose(options, {{"rotation", "10"}, {"shift", "0.04"}, {"scale", "0.1"}, {"move-share", "0.8"}},
                "a short run has little time to learn its exams by heart");
  } else if (options.augment.enabled) {
    open.choose(options,
                {{"scale", "0.15"},
                 {"move-share", "0.8"},
                 {"random-gamma", "0.3"},
                 {"bias-field", "0.3"},
                 {"noise", "0.05"},
                 {"blur", "1"},
                 {"low-resolution", "0.4"},
                 {"warp", "0.04"}},
                "patients and scanners differ in these ways");
    if (found.has_thin_slices)
      open.choose(options, {{"tilt", "12"}}, "the slices are thin enough to turn a scan about any axis");
  }
  return options;
}

FitOptions with_preparation_of(const Dataset& dataset, FitOptions options, const OpenOptions& open, Log& log) {
  if (dataset.prepare.spacing && !options.prepare.spacing)
    log.note(fmt::format("Chose --spacing {}: one for all scans, at which they fit", *dataset.prepare.spacing));
  options.prepare = dataset.prepare;
  const AugmentOptions& augment = options.augment;
  if (!options.prepare.intensity.keeps_values() || !augment.enabled) return options;
  OpenOptions::Values values;
  for (const auto& [name, strength] :
       {std::pair("contrast", augment.contrast), {"random-gamma", augment.gamma}, {"bias-field", augment.bias_field}}) {
    if (strength > 0) values.emplace_back(name, "0");
  }
  open.choose(options, values, "a quantitative map must keep its values");
  return options;
}

void check_mask_options(const Dataset& dataset, const FitOptions& options, Log& log) {
  const Flip flip = options.augment.enabled ? options.augment.flip : Flip::none;
  classes_named(options.masks.largest_piece, dataset);
  if (options.masks.mirror == true && flip == Flip::none)
    throw Error("--mirror needs a model that is trained with flips. Leave it out, or give --flip.");
  if (options.data.has_masks() && flip == Flip::horizontal &&
      flip_swaps_classes(dataset, options.runtime.threads.value_or(0), log))
    log.warn("--flip horizontal swaps the sides of two classes that keep theirs in the training masks.");
}

RunPlan with_schedule_chosen(const Dataset& dataset, RunPlan plan, const OpenOptions& open, double seconds_spent,
                             Log& log) {
  FitOptions& options = plan.options;
  const bool takes_steps = options.learning.head != Head::ridge;
  if (options.preset == "auto" && open.has("epochs") && takes_steps) {
    const Stopwatch stopwatch;
    const double seconds = seconds_for(options);
    auto [training, validation] = time_an_epoch(dataset, plan, std::min(0.02 * seconds, 15.0), log);
    // The last figures and the report.
    double besides = 4 * validation + 2;
    const bool blends = options.learning.head == Head::blend;
    if (blends) {
      const auto [cost, more] = time_a_blend(dataset, plan, {training, validation}, log);
      training = cost.training;
      validation = cost.validation;
      besides += more;
    }
    const double left = seconds - seconds_spent - stopwatch.elapsed() - besides;
    if (FitOptions alone = options; blends &&
                                    plan.hardware.group.max(left < least_epochs_in_a_blend * training ? 1 : 0) == 1 &&
                                    drop_networks(alone, open, plan.hardware.group.size)) {
      alone.minutes.reset();
      Log quiet;
      return plan_run(dataset, alone, plan.hardware, quiet, plan.extensions);
    }
    const int members = open.has("members") ? members_for(dataset, plan, left / (training + validation)) : 1;
    if (members > 1) {
      FitOptions more = options;
      more.model.members = members;
      try {
        Log quiet;
        plan = plan_run(dataset, more, plan.hardware, quiet, plan.extensions);
        open.choose(options, {{"members", std::to_string(members)}},
                    "one network would learn nothing more in that time");
        training *= members;
        validation *= members;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): they do not fit in memory, and one does
      }
    }
    const int most = options.data.has_masks() ? most_epochs_on_masks : most_epochs_on_labels;
    const auto epochs = static_cast<int>(
        plan.hardware.group.max(std::llround(std::clamp<double>(left / (training + validation), 1, most))));
    open.choose(options, {{"epochs", std::to_string(epochs)}},
                epochs == most ? "more would gain nothing"
                               : fmt::format("each takes {:.1f} s, and the run has {:g} minutes", training + validation,
                                             seconds / 60));
    if (training + validation - left > 0.25 * seconds) log.warn("Even one epoch takes longer than --minutes allows.");
  } else if (options.minutes && takes_steps) {
    log.warn("--minutes does not set the run's length, since --epochs is given.");
  }
  options.minutes.reset();
  if (has_residual_unet(options))
    open.choose(options, {{"warmup", fmt::format("{:g}", 0.05 * options.learning.epochs)}, {"weight-decay", "0.1"}},
                "these suit a residual U-Net");
  return plan;
}

}  // namespace mri
