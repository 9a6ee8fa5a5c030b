#include "train/src/targets/masks_task.h"

#include <ATen/ATen.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "batching/internal/slice_store.h"
#include "mri/base/error.h"
#include "mri/models/pooling.h"
#include "train/internal/statistics/predictions.h"
#include "train/src/targets/components.h"
#include "volumes/internal/tables/cells.h"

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

// [slices, 3, 1 + classes], summed over pixels: the cross-entropy, the overlap, and the sizes of both.
at::Tensor sums_for_loss(const at::Tensor& logits, const at::Tensor& masks) {
  const at::Tensor numbers = at::arange(logits.size(1), masks.options()).view({-1, 1, 1});
  at::Tensor truth = (masks.unsqueeze(1) == numbers).to(at::kFloat);
  if (logits.size(2) < masks.size(1)) truth = at::adaptive_avg_pool2d(truth, logits.sizes().slice(2));
  truth = truth.flatten(2);
  const at::Tensor log_shares = logits.flatten(2).log_softmax(1);
  const at::Tensor shares = log_shares.exp();
  return at::stack({-(log_shares * truth).sum(2), (shares * truth).sum(2), shares.sum(2) + truth.sum(2)}, 1);
}

// [stacks]: the mean cross-entropy of its pixels, plus 1 minus its mean soft Dice.
at::Tensor loss_by_stack(const at::Tensor& logits, const Batch& batch) {
  const std::vector<at::Tensor> sums =
      sum_by_stack(in_pieces(logits, batch.masks, sums_for_loss).flatten(1), batch.owners, batch.depths).chunk(3, 1);
  const at::Tensor entropy = sums[0].sum(1) / (batch.depths.clamp_min(1) * (logits.size(2) * logits.size(3)));
  // The ones give a class that is rightly absent a Dice of 1.
  return entropy + 1 - ((2 * sums[1] + 1) / (sums[2] + 1)).slice(1, 1).mean(1);
}

class Segmentation : public Task {
 public:
  Segmentation(const Dataset& dataset, int min_component)
      : dataset_(dataset),
        series_(masked_series(dataset)),
        columns_(mask_columns(dataset)),
        min_component_(min_component) {
    for (int exam = 0; exam < std::ssize(dataset.stacks); ++exam) {
      if (std::ranges::any_of(series_, [&](int64_t series) { return mask_of(dataset, exam, series).stack.depth > 0; }))
        with_mask_.insert(dataset.manifest.exams[exam].id);
    }
  }

  [[nodiscard]] ScoreNames names() const override {
    return {std::vector<std::string>(columns_.size(), "Dice"), columns_};
  }

  [[nodiscard]] at::Tensor loss(const Outputs& outputs, const Batch& padded) const override {
    const Batch batch = without_blanks(padded);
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
    const at::Tensor numbers = at::arange(1, classes + 1, batch.masks.options()).unsqueeze(1);
    const auto count = [&](const at::Tensor& mask) {
      return (mask.flatten(1).unsqueeze(1) == numbers).to(at::kFloat).sum(2);
    };
    const at::Tensor by_slice =
        in_pieces(choose_classes(outputs.mask_logits.at(0), batch.owners, training ? 0 : min_component_), batch.masks,
                  [&](const at::Tensor& ours, const at::Tensor& truth) {
                    return at::cat({count(ours * (ours == truth)), count(ours) + count(truth)}, 1);
                  });
    const at::Tensor by_stack =
        (sum_by_stack(by_slice.to(at::kDouble), batch.owners, batch.depths) * batch.has_mask.unsqueeze(1))
            .view({batch.weights.size(0), -1, 2, classes});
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

 private:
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
  int min_component_;
};

}  // namespace

std::unique_ptr<Task> make_segmentation(const Dataset& dataset, int min_component) {
  return std::make_unique<Segmentation>(dataset, min_component);
}

std::vector<std::string> class_names(const Dataset& dataset) {
  std::vector<std::string> names(dataset.mask_values.size());
  std::ranges::transform(dataset.mask_values, names.begin(), [](int value) { return std::to_string(value); });
  for (size_t index = 0; index < dataset.mask_names.size(); ++index) {
    if (!dataset.mask_names[index].empty()) names[index] = dataset.mask_names[index];
  }
  return names;
}

std::vector<int64_t> masked_series(const Dataset& dataset) {
  std::vector<int64_t> series;
  for (int64_t one = 0; one < std::ssize(dataset.manifest.series); ++one) {
    if (dataset.mask_series.empty() ? one == 0
                                    : find_name(dataset.mask_series, dataset.manifest.series[one]).has_value())
      series.push_back(one);
  }
  return series;
}

std::vector<std::string> mask_columns(const Dataset& dataset) {
  if (dataset.mask_series.size() < 2) return class_names(dataset);
  std::vector<std::string> columns;
  for (const int64_t series : masked_series(dataset)) {
    for (const std::string& name : class_names(dataset))
      columns.push_back(dataset.manifest.series[series] + '_' + name);
  }
  return columns;
}

std::vector<int> classes_named(const std::vector<std::string>& words, const Dataset& dataset) {
  std::vector<int> values;
  if (words == std::vector<std::string>{"none"}) return values;
  const std::vector<std::string> names = class_names(dataset);
  for (const std::string& word : words) {
    size_t place = std::ranges::find(dataset.mask_values, parse_number(word).value_or(0)) - dataset.mask_values.begin();
    if (place == names.size()) place = find_name(names, word).value_or(place);
    if (place == names.size())
      throw Error(
          fmt::format("--largest-piece names {}. Use none, or some of {}.", shown(word), fmt::join(names, ", ")));
    values.push_back(dataset.mask_values[place]);
  }
  return values;
}

int64_t slices_to_handle(const at::Tensor& maps) {
  constexpr int64_t most_values = int64_t{1} << 22;
  return std::max<int64_t>(1, most_values * maps.size(0) / maps.numel());
}

at::Tensor choose_classes(const at::Tensor& logits, const at::Tensor& owners, int min_component) {
  const at::Tensor classes = in_pieces(logits, owners, [](const at::Tensor& own, const at::Tensor& /*owners*/) {
    return std::get<1>(own.max(1)).to(at::kByte);
  });
  return min_component > 1 ? remove_small_components(classes.to(at::kLong), owners, min_component).to(at::kByte)
                           : classes;
}

}  // namespace mri
