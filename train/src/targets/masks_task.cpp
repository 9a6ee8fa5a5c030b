#include "train/src/targets/masks_task.h"

#include <ATen/ATen.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "batching/internal/slice_store.h"
#include "mri/models/pooling.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/targets/components.h"
#include "volumes/internal/cache/entry.h"

namespace mri {
namespace {

// Joins what `work` gives for each few slices of two tensors.
template <class Work>
at::Tensor in_pieces(const at::Tensor& maps, const at::Tensor& masks, Work work) {
  // The backward pass would keep every piece anyway.
  const int64_t piece = maps.requires_grad() ? maps.size(0) : slices_to_handle(maps);
  if (piece >= maps.size(0)) return work(maps, masks);
  std::vector<at::Tensor> results;
  for (int64_t first = 0; first < maps.size(0); first += piece)
    results.push_back(work(maps.slice(0, first, first + piece), masks.slice(0, first, first + piece)));
  return at::cat(results);
}

// From shares of classes [slices, 1 + classes, pixels] to those of scored_regions().
at::Tensor with_regions(const at::Tensor& shares, const at::Tensor& regions) {
  return regions.numel() == 0 ? shares.slice(1, 1) : at::cat({shares.slice(1, 1), regions.matmul(shares)}, 1);
}

// [slices, 1 + classes, size, size]: all 0 for an unknown voxel.
at::Tensor one_hot_of(const at::Tensor& masks, int64_t classes) {
  return (masks.unsqueeze(1) == at::arange(1 + classes, masks.options()).view({-1, 1, 1})).to(at::kFloat);
}

// [slices, any], summed over known pixels. By class, with the background: the cross-entropy, and the true size. Then by
// region: the overlap, the true size and the predicted one.
at::Tensor sums_for_loss(const at::Tensor& logits, const at::Tensor& masks, const at::Tensor& regions) {
  at::Tensor truth = one_hot_of(masks, logits.size(1) - 1);
  if (logits.size(2) < masks.size(1)) truth = at::adaptive_avg_pool2d(truth, logits.sizes().slice(2));
  truth = truth.flatten(2);
  const at::Tensor log_shares = logits.flatten(2).log_softmax(1);
  const at::Tensor ours = with_regions(log_shares.exp(), regions), theirs = with_regions(truth, regions);
  return at::cat({-(log_shares * truth).sum(2), truth.sum(2), (ours * theirs).sum(2), theirs.sum(2),
                  (ours * truth.sum(1, /*keepdim=*/true)).sum(2)},
                 1);
}

// For the rows of a Batch's stacks, from a table [exams, stacks of an exam, any].
at::Tensor of_stacks(const at::Tensor& table, const Batch& batch) {
  return table.index_select(0, batch.exam_indices).flatten(0, 1);
}

// Likewise for its slices. Filler gets zeros.
at::Tensor of_slices(const at::Tensor& table, const Batch& batch) {
  return at::constant_pad_nd(of_stacks(table, batch), {0, 0, 0, 1})
      .index_select(0, batch.owners)
      .unsqueeze(2)
      .unsqueeze(3);
}

// Over the training masks: by class, the mean of its voxels where it has any, and whether any mask lacks it.
std::pair<std::vector<float>, std::vector<bool>> survey_classes(const Dataset& dataset) {
  std::vector<float> sizes(dataset.mask_values.size()), counts(sizes);
  std::vector<bool> may_be_absent(sizes.size());
  for (const int exam : exams_in(dataset.manifest, Split::train)) {
    for (const int64_t series : masked_series(dataset)) {
      const StackMask mask = mask_of(dataset, exam, series);
      for (size_t number = 0; number < mask.classes.size(); ++number) {
        const ClassExtent& extent = mask.classes[number];
        if (extent.voxels > 0) sizes[number] += (static_cast<float>(extent.voxels) - sizes[number]) / ++counts[number];
        if (extent.voxels == 0 && extent.is_annotated) may_be_absent[number] = true;
      }
    }
  }
  return {sizes, may_be_absent};
}

// One of the scan's voxels, in prepared ones.
float scan_voxel_of(const CachedStack& stack) {
  if (stack.depth == 0) return 0;
  const Provenance from = entry_of(stack).provenance;
  double area = 1;
  for (const size_t role : {0, 1})
    area *= std::hypot(from.to_source[0][role], from.to_source[1][role], from.to_source[2][role]);
  return static_cast<float>(1 / area);
}

class Segmentation : public Task {
 public:
  Segmentation(const Dataset& dataset, const FitOptions& options, at::Device device)
      : dataset_(dataset),
        series_(masked_series(dataset)),
        columns_(mask_columns(dataset)),
        regions_(members_of(dataset.mask_regions, dataset).to(device)),
        weight_of_each_class_(options.rare_classes ? 0.1 : 0) {
    const std::vector<MaskRegion> scored = scored_regions(dataset);
    std::vector<at::Tensor> offsets;
    std::vector<float> annotated, least;
    for (int exam = 0; exam < std::ssize(dataset.stacks); ++exam) {
      if (std::ranges::any_of(series_, [&](int64_t series) { return mask_of(dataset, exam, series).stack.depth > 0; }))
        with_mask_.insert(dataset.manifest.exams[exam].id);
      offsets.push_back(offsets_for_undrawn(dataset, exam));
      for (int64_t series = 0; series < offsets.back().size(0); ++series) {
        const StackMask mask = mask_of(dataset, exam, series);
        // A trial's batch may claim an exam without a mask.
        for (const MaskRegion& region : scored)
          annotated.push_back(mask.stack.depth == 0 || is_annotated(region, mask, dataset) ? 1 : 0);
        if (options.min_component <= 1) continue;
        // The small U-Net counts prepared voxels.
        least.push_back(static_cast<float>(*options.min_component) *
                        (options.model.encoder == "unet" ? 1 : scan_voxel_of(dataset.stacks[exam][series])));
      }
    }
    const at::Tensor undrawn = at::stack(offsets);
    const auto as_table = [&](const std::vector<float>& values) {
      return at::tensor(values).view({undrawn.size(0), undrawn.size(1), -1}).to(device);
    };
    if (undrawn.any().item<bool>()) undrawn_ = undrawn.to(device);
    annotated_ = as_table(annotated);
    if (!least.empty()) least_piece_ = as_table(least);
    const auto [sizes, may_be_absent] = survey_classes(dataset);
    usual_sizes_ =
        with_regions(at::constant_pad_nd(at::tensor(sizes), {1, 0}).view({1, -1, 1}).to(device), regions_).flatten();
    if (!options.rare_classes) usual_sizes_.zero_();
    may_be_absent_ = may_be_absent;
  }

  [[nodiscard]] ScoreNames names() const override {
    return {std::vector<std::string>(columns_.size(), "Dice"), columns_};
  }

  [[nodiscard]] at::Tensor loss(const Outputs& outputs, const Batch& padded) const override {
    Batch batch = without_blanks(padded);
    if (outputs.masks.defined()) batch.masks = outputs.masks;
    if (!outputs.members.empty()) {
      std::vector<at::Tensor> losses;
      losses.reserve(outputs.members.size());
      for (const Outputs& member : outputs.members) losses.push_back(loss(member, batch));
      return at::stack(losses).mean();
    }
    at::Tensor by_stack = loss_by_stack(outputs.mask_logits.at(0), batch);
    // Each coarser scale counts half as much as the last.
    double weight = 1, weights = 1;
    for (const at::Tensor& logits : std::span(outputs.mask_logits).subspan(1)) {
      weights += weight /= 2;
      by_stack = by_stack + weight * loss_by_stack(logits, batch);
    }
    const at::Tensor known = batch.has_mask.view({batch.weights.size(0), -1});
    return ((by_stack.view_as(known) * known).sum(1) / known.sum(1).clamp_min(1) * batch.weights).sum() / weights;
  }
  [[nodiscard]] int64_t loss_terms(const Exam& exam) const override { return with_mask_.contains(exam.id) ? 1 : 0; }
  [[nodiscard]] int64_t most_loss_terms() const override { return 1; }

  [[nodiscard]] at::Tensor rows(const Outputs& outputs, const Batch& padded, bool training) const override {
    const Batch batch = without_blanks(padded);
    const int64_t classes = std::ssize(dataset_.mask_values);
    const at::Tensor least =
        training || !least_piece_.defined() ? at::Tensor() : of_slices(least_piece_, batch).flatten();
    const at::Tensor by_slice = in_pieces(
        choose_classes(outputs.mask_logits.at(0), batch.owners, least), batch.masks,
        [&](const at::Tensor& chosen, const at::Tensor& masks) {
          const at::Tensor truth = one_hot_of(masks, classes).flatten(2), theirs = with_regions(truth, regions_);
          const at::Tensor ours =
              with_regions(one_hot_of(chosen, classes).flatten(2), regions_) * truth.sum(1, /*keepdim=*/true);
          return at::cat({(ours * theirs).sum(2), ours.sum(2) + theirs.sum(2)}, 1);
        });
    const at::Tensor known = (of_stacks(annotated_, batch) * batch.has_mask.unsqueeze(1)).repeat({1, 2});
    const at::Tensor by_stack = (sum_by_stack(by_slice.to(at::kDouble), batch.owners, batch.depths) * known)
                                    .view({batch.weights.size(0), -1, 2, annotated_.size(2)});
    std::vector<at::Tensor> by_series;
    by_series.reserve(series_.size());
    for (const int64_t series : series_) by_series.push_back(by_stack.select(1, series));
    return at::cat(by_series, 2).flatten(1);
  }
  [[nodiscard]] int64_t row_width() const override { return 2 * std::ssize(columns_); }

  [[nodiscard]] Scores scores(const at::Tensor& /*rows*/, const at::Tensor& /*labels*/,
                              const ExamRows& on_host) const override {
    Scores result;
    for (const ClassScore& one : score(overlaps_of(on_host))) result.push_back(one.dice.value);
    return result;
  }

  [[nodiscard]] std::string table(const ExamRows& validation, const ExamNotes& notes) const override {
    Segmentations results = overlaps_of(validation);
    results.notes = notes;
    return format_table(results);
  }

  [[nodiscard]] std::map<std::string, std::string> metadata(const ExamRows& /*validation*/) const override {
    return {{may_be_absent_key, fmt::format("[{}]", fmt::join(may_be_absent_, ","))}};
  }

 private:
  // [stacks]: the mean cross-entropy of its known pixels, plus 1 minus its mean soft Dice.
  [[nodiscard]] at::Tensor loss_by_stack(const at::Tensor& logits, const Batch& batch) const {
    const int64_t classes = logits.size(1), regions = annotated_.size(2);
    const at::Tensor by_slice =
        in_pieces(undrawn_.defined() ? logits + of_slices(undrawn_, batch) : logits, batch.masks,
                  [&](const at::Tensor& own, const at::Tensor& masks) { return sums_for_loss(own, masks, regions_); });
    const std::vector<at::Tensor> sums = sum_by_stack(by_slice, batch.owners, batch.depths)
                                             .split_with_sizes({classes, classes, regions, regions, regions}, 1);
    const at::Tensor &entropy = sums[0], &sizes = sums[1], &both = sums[2], &theirs = sums[3], &ours = sums[4];
    // A false alarm costs as much where a class is absent as beside a usual one, so that a rare class is not unlearned.
    const double scale = std::pow(static_cast<double>(logits.size(2)) / static_cast<double>(batch.masks.size(1)), 2);
    const at::Tensor smoothing = 1 + (theirs == 0) * usual_sizes_ * scale;
    const at::Tensor annotated = of_stacks(annotated_, batch);
    const at::Tensor missed = (1 - (2 * both + smoothing) / (theirs + ours + smoothing)) * annotated;
    // Dice has hardly any gradient for a small class that is not yet found, and the mean over pixels has none. The
    // help for it fades as it is found, since it would push every outline outwards.
    const at::Tensor not_found = (1 - both.detach() / theirs.clamp_min(1)).slice(1, 0, classes - 1).square();
    return entropy.sum(1) / sizes.sum(1).clamp_min(1) + missed.sum(1) / annotated.sum(1).clamp_min(1) +
           weight_of_each_class_ * (not_found * (entropy / sizes.clamp_min(1)).slice(1, 1)).mean(1);
  }

  [[nodiscard]] Segmentations overlaps_of(const ExamRows& rows) const {
    Segmentations result{columns_};
    const size_t columns = columns_.size();
    for (const auto& [exam, row] : rows) {
      result.exams.push_back(dataset_.manifest.exams[exam]);
      result.exams.back().fold = result.exams.back().fold.value_or(0);
      auto& dice = result.dice.emplace_back(columns);
      for (size_t number = 0; number < columns; ++number) {
        if (row[columns + number] > 0) dice[number] = 2 * row[number] / row[columns + number];
      }
    }
    return result;
  }

  const Dataset& dataset_;
  std::vector<int64_t> series_;
  std::vector<std::string> columns_;
  std::set<std::string> with_mask_;  // ids
  at::Tensor regions_, usual_sizes_;
  at::Tensor annotated_, undrawn_, least_piece_;  // by exam and stack; the last two only where they matter
  double weight_of_each_class_;
  std::vector<bool> may_be_absent_;
};

}  // namespace

std::unique_ptr<Task> make_segmentation(const Dataset& dataset, const FitOptions& options, at::Device device) {
  return std::make_unique<Segmentation>(dataset, options, device);
}

int64_t slices_to_handle(const at::Tensor& maps) {
  constexpr int64_t most_values = int64_t{1} << 22;
  return std::max<int64_t>(1, most_values * maps.size(0) / maps.numel());
}

at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, const at::Tensor& least) {
  const at::Tensor classes = in_pieces(logits, owners, [](const at::Tensor& own, const at::Tensor& /*owners*/) {
    return std::get<1>(own.max(1)).to(at::kByte);
  });
  return least.defined() ? remove_small_components(classes.to(at::kLong), owners, least).to(at::kByte) : classes;
}

}  // namespace mri
