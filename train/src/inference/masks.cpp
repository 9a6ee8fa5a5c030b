#include "train/src/inference/masks.h"

#include <ATen/ATen.h>

#include "base/internal/files.h"
#include "batching/internal/augment.h"
#include "batching/internal/slice_store.h"
#include "mri/volumes/write.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/mask_figures.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/inference/confidence.h"
#include "train/src/statistics/caveats.h"
#include "train/src/step/memory.h"
#include "train/src/targets/masks_task.h"
#include "volumes/internal/dataset/given_masks.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// One stack of a batch.
struct StackPlace {
  int exam;
  int64_t series, first;
  const CachedStack* stack;
};

std::vector<StackPlace> stacks_of(const Batch& batch, const Dataset& dataset) {
  std::vector<StackPlace> places;
  int64_t first = 0;
  for (const int exam : batch.exams) {
    for (int64_t series = 0; series < (dataset.series_are_channels ? 1 : std::ssize(dataset.stacks[exam])); ++series) {
      const CachedStack& stack = dataset.stacks[exam][series];
      if (stack.depth > 0) places.push_back({exam, series, std::exchange(first, first + stack.depth), &stack});
    }
  }
  return places;
}

// In place, a few slices at a time.
void mirror(const at::Tensor& maps, const std::vector<StackPlace>& stacks, Flip flip) {
  for (const StackPlace& place : stacks) {
    const Flip direction = direction_in_slice(flip, place.stack->plane);
    if (direction == Flip::none) continue;
    for (const at::Tensor& piece : maps.narrow(0, place.first, place.stack->depth).split(slices_to_handle(maps)))
      piece.copy_(piece.flip(direction == Flip::horizontal ? 3 : 2));
  }
}

// Over the models, and over their mirrored passes.
at::Tensor mean_shares(const std::vector<SavedModel>& models, const Batch& batch, const std::vector<StackPlace>& stacks,
                       const OutputsVisit& see) {
  const FitOptions& options = models.front().options;
  const int passes = options.masks.mirror.value_or(false) ? 2 : 1;
  at::Tensor sum;
  for (int pass = 0; pass < passes; ++pass) {
    if (pass > 0) mirror(batch.slices, stacks, options.augment.flip);
    for_each_output(models, batch, [&](size_t model, const Outputs& outputs) {
      if (see && pass == 0) see(model, outputs);
      const at::Tensor shares = outputs.mask_logits.at(0);
      for (const at::Tensor& piece : shares.split(slices_to_handle(shares))) piece.copy_(piece.softmax(1));
      if (pass > 0) mirror(shares, stacks, options.augment.flip);
      sum = sum.defined() ? sum.add_(shares) : shares;
    });
  }
  if (!sum.sum().isfinite().item<bool>()) throw Error("The model's logits are not finite. Try --precision fp32.");
  return sum.div_(passes * std::ssize(models));
}

// Relative to the folder of masks.
fs::path mask_file(const Dataset& dataset, int exam, int64_t series) {
  const fs::path name = file_name_for(dataset.manifest.exams[exam].id) + ".nii.gz";
  return dataset.mask_series.size() > 1 ? file_name_for(dataset.manifest.series[series]) / name : name;
}

std::string name_least_sure(const Segmentations& table) {
  std::vector<size_t> rows(table.exams.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](size_t row) { return table.confidence[row]; });
  rows.resize(std::clamp<size_t>(rows.size() / 3, 1, 5));
  std::string text = "Look first at the least sure masks:";
  for (const size_t row : rows)
    text += fmt::format("{} {} ({:.2f})", row == rows.front() ? "" : ",", shown(table.exams[row].id),
                        table.confidence[row].value_or(0));
  return text + ". Each exam's confidence is in masks.csv.";
}

void write_mask(const fs::path& out, const fs::path& file, const Dataset& dataset, const StackSegmentation& volumes) {
  const auto write = [&](const fs::path& path, const Volume& volume) {
    make_folder(path.parent_path());
    write_nifti(path, volume);
  };
  write(out / file, volumes.mask);
  for (size_t number = 0; number < volumes.probabilities.size(); ++number)
    write(out / "probabilities" / file_name_for(class_names(dataset)[number]) / file, volumes.probabilities[number]);
}

}  // namespace

void fit_in_memory(const MaskJob& job, std::optional<double> limit_gb) {
  const SavedModel& first = job.models.front();
  const Evaluation& how = job.evaluation;
  const int64_t reserved = how.runtime.storage == Storage::resident ? resident_bytes(job.dataset, job.exams) : 0;
  const int64_t slices = slices_to_evaluate_at_once(*first.model, first.description, job.dataset, job.exams, how.plan,
                                                    {how.hardware, limit_gb, reserved, job.with_probabilities});
  for (const SavedModel& saved : job.models) saved.model->slices_at_once = slices;
}

void visit_masks(const MaskJob& job, const Batch& batch, const MaskVisit& visit, const OutputsVisit& see) {
  const Dataset& dataset = job.dataset;
  const FitOptions& options = job.models.front().options;
  const std::vector<int> in_one_piece = classes_named(options.masks.largest_piece, dataset);
  const std::vector<int64_t> wanted = masked_series(dataset);
  // The small U-Net's runs give the masks that they always gave.
  const bool is_small = job.models.front().description.encoder == "unet";
  const at::NoGradGuard no_grad;
  const std::vector<StackPlace> stacks = stacks_of(batch, dataset);
  const at::Tensor shares = mean_shares(job.models, batch, stacks, see);
  const at::Tensor whole = is_small ? choose_classes(shares, batch.owners) : at::Tensor();
  const at::Tensor chosen =
      is_small && options.min_component > 0
          ? choose_classes(shares, batch.owners, at::full({1}, *options.min_component, batch.owners.options()))
          : whole;
  const at::Tensor regions =
      members_of(parse_regions(options.data.regions, parse_mask_classes(dataset.mask_declaration)), dataset);
  for (const auto& [exam, series, first, stack] : stacks) {
    if (std::ranges::count(wanted, series) == 0) continue;
    PredictedMask mask = on_own_grid(shares.narrow(0, first, stack->depth), *stack, dataset.mask_values,
                                     job.with_probabilities, regions);
    mask.confidence = confidence_of(shares.narrow(0, first, stack->depth), job.models.front());
    PieceRule rule = job.piece_rule ? job.piece_rule(exam) : stored_piece_rule(job.models.front());
    rule.resize(dataset.mask_values.size());
    const auto map_of = [&](const at::Tensor& classes) {
      return nearest_on_own_grid(classes.narrow(0, first, stack->depth), *stack, dataset.mask_values);
    };
    if (is_small) mask.map = map_of(whole);
    for (const int value : dataset.mask_values) mask.removed.push_back(std::ranges::count(mask.map.values, value));
    if (is_small && options.min_component > 0) mask.map = map_of(chosen);
    for (size_t number = 0; number < mask.removed.size(); ++number) {
      const int value = dataset.mask_values[number];
      remove_pieces(mask.map, value,
                    is_small ? 0 : options.min_component.value_or(voxels_of_size(rule[number], mask.map.grid)),
                    std::ranges::count(in_one_piece, value) > 0);
      mask.removed[number] -= std::ranges::count(mask.map.values, value);
    }
    visit(exam, series, std::move(mask));
  }
}

void for_each_mask(const MaskJob& job, Log& log, const MaskVisit& visit) {
  for_each_batch(job.dataset, job.exams, job.evaluation, "Segmenting", log,
                 [&](const Batch& batch) { visit_masks(job, batch, visit); });
}

StackSegmentation as_volumes(int exam, int64_t series, PredictedMask mask) {
  const auto as_volume = [&](Voxels voxels) { return Volume{mask.map.grid, std::move(voxels), false, {}, {}, {}}; };
  StackSegmentation volumes{static_cast<size_t>(exam), static_cast<size_t>(series),
                            as_volume(std::move(mask.map.values))};
  for (std::vector<float>& own : mask.probabilities) volumes.probabilities.push_back(as_volume(std::move(own)));
  return volumes;
}

MaskMeter::MaskMeter(const MaskJob& job, ExamNotes notes, fs::path out)
    : job_(job),
      out_(std::move(out)),
      table_{.classes = mask_columns(job.dataset), .notes = std::move(notes), .groups = job.dataset.manifest.groups} {
  for (const int exam : job.exams) {
    row_of_[exam] = table_.exams.size();
    table_.exams.push_back(job.dataset.manifest.exams[exam]);
    table_.confidence.emplace_back();
    table_.dice.emplace_back(table_.classes.size());
    table_.figures.emplace_back(table_.classes.size());
  }
}

std::optional<LabelMap> MaskMeter::add(int exam, int64_t series, const PredictedMask& mask) {
  const Dataset& dataset = job_.dataset;
  const double tolerance = job_.models.front().options.masks.surface_tolerance.value_or(default_surface_tolerance);
  const std::vector<int64_t> all_series = masked_series(dataset);
  const size_t row = row_of_.at(exam);
  has_sizes_ = has_sizes_ && mask.map.grid.has_spacing;
  std::optional<LabelMap> truth = given_mask(dataset, exam, series);
  const std::vector<MaskRegion> regions = scored_regions(dataset);
  size_t column = (std::ranges::find(all_series, series) - all_series.begin()) * regions.size();
  for (const MaskRegion& region : regions) {
    const std::optional<LabelMap> none;
    MaskFigures& figures = table_.figures[row][column];
    std::tie(table_.dice[row][column++], figures) = measure_region(
        mask.map, is_annotated(region, mask_of(dataset, exam, series), dataset) ? std::as_const(truth) : none,
        region.values, tolerance);
    int64_t removed = 0;
    for (size_t number = 0; number < mask.removed.size(); ++number)
      removed += mask.removed[number] * std::ranges::count(region.values, dataset.mask_values[number]);
    figures.removed_ml = volume_in_ml(mask.map.grid, removed);
  }
  table_.confidence[row] = std::lerp(table_.confidence[row].value_or(0), mask.confidence, 1.0 / ++stacks_seen_[exam]);
  if (mask.reaches_edge) {
    std::string& note = table_.notes[table_.exams[row].id].outside_training;
    note += (note.empty() ? "" : ", ") + std::string("a mask that is cut off by the edge of the network's field");
  }
  if (out_.empty()) return truth;
  const fs::path file = mask_file(dataset, exam, series);
  const std::string name = all_series.size() > 1 ? "mask_" + dataset.manifest.series[series] : "mask";
  files_.try_emplace(name, table_.exams.size()).first->second[row] = file;
  write_mask(out_, file, dataset, as_volumes(exam, series, mask));
  return truth;
}

Segmentations MaskMeter::finish(Log& log) {
  if (!has_sizes_) log.warn(no_sizes_warning);
  table_.caveats = explain_notes(table_.exams, table_.notes);
  for (Exam& exam : table_.exams) exam.fold = job_.models.size() == 1 ? std::optional(0) : std::nullopt;
  if (out_.empty()) return table_;
  if (table_.exams.size() > 1) log.note(name_least_sure(table_));
  make_folder(out_);
  write_file(out_ / masks_table, {format_table(table_, files_)});
  return table_;
}

}  // namespace mri
