#include "train/src/step/pass.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace mri {

Pass::Pass(const PassSetting& setting, Loader& loader, int epoch, int first_pack, std::string activity)
    : setting_(setting),
      loader_(loader),
      epoch_(epoch),
      packs_done_(first_pack),
      activity_(std::move(activity)),
      plan_(loader.plan(epoch)),
      starts_{0},
      waited_before_(loader.seconds_waited()) {
  for (const Pack& pack : plan_) {
    exams_.insert(exams_.end(), pack.begin(), pack.end());
    starts_.push_back(std::ssize(exams_));
  }
  const at::TensorOptions options = at::TensorOptions(setting.hardware.device).dtype(at::kDouble);
  rows_ = at::zeros({std::ssize(exams_), setting.task.row_width()}, options);
  losses_ = at::zeros({std::ssize(plan_)}, options);
  setting.log.progress(activity_, starts_.at(packs_done_), std::ssize(exams_), "exams");
}

std::optional<Batch> Pass::next(const Lap& lap) {
  setting_.log.progress(activity_, starts_[packs_done_], std::ssize(exams_), "exams");
  if (setting_.hardware.cores) setting_.hardware.cores->adapt(setting_.log);
  const ProcessGroup& group = setting_.hardware.group;
  std::optional<Batch> batch = packs_done_++ % group.size == group.rank ? loader_.next(lap) : std::nullopt;
  if (done()) loader_.next();  // the end of the epoch
  const Planner& planner = loader_.planner();
  autotune(batch && planner.batching() == Batching::packed && batch->slices.size(0) == planner.slice_budget());
  return batch;
}

void Pass::add(const Batch& batch, const StepOutput& output, bool training) {
  const int64_t used = std::ssize(batch.exams);
  rows_.narrow(0, starts_[packs_done_ - 1], used)
      .copy_(setting_.task.rows({.logits = output.logits, .mask_logits = {output.mask_logits}}, batch, training)
                 .narrow(0, 0, used));
  losses_[packs_done_ - 1].add_(output.loss);
  counts_[real_slices] += static_cast<double>(batch.real_slices);
  counts_[batch_slices] += static_cast<double>(batch.slices.size(0));
}

void Pass::add_fault(const at::Tensor& fault) { losses_[packs_done_ - 1].add_(fault); }

double Pass::share_of(int packs) const {
  return static_cast<double>(starts_[std::min<size_t>(packs, plan_.size())]) / static_cast<double>(exams_.size());
}

NamedTensors Pass::tally(int packs_a_step) {
  const ProcessGroup& group = setting_.hardware.group;
  NamedTensors sums = {{"rows", rows_.cpu().clone()}, {"losses", losses_.cpu().clone()}};
  std::array counts = counts_;
  if (group.leads()) {
    counts[seconds] += stopwatch_.elapsed();
    counts[seconds_waited] += loader_.seconds_waited() - waited_before_;
  }
  sums["counts"] = at::tensor(at::ArrayRef<double>(counts));
  for (const auto& [name, tensor] : sums) group.sum(tensor.data_ptr<double>(), tensor.numel());

  const std::span losses(sums["losses"].const_data_ptr<double>(), plan_.size());
  const auto fault = std::ranges::find_if_not(losses, [](double loss) { return std::isfinite(loss); });
  if (fault == losses.end()) return sums;
  const int64_t step = (fault - losses.begin()) / packs_a_step;
  std::vector<std::string> ids;
  for (int64_t place = starts_[step * packs_a_step];
       place < starts_[std::min((step + 1) * packs_a_step, std::ssize(plan_))]; ++place)
    ids.push_back(setting_.dataset.manifest.exams[exams_[place]].id);
  throw NotFinite(
      fmt::format("{}: the loss or its gradient stopped being finite in step {}, with the exams {}. Lower --lr, set "
                  "--clip-norm, or use --precision fp32.",
                  activity_, step + 1, fmt::join(ids, ", ")));
}

void Pass::resume(const NamedTensors& saved) {
  if (!setting_.hardware.group.leads()) return;
  rows_.copy_(saved.at("rows"));
  losses_.copy_(saved.at("losses"));
  std::copy_n(saved.at("counts").const_data_ptr<double>(), counts_.size(), counts_.begin());
}

double Pass::seconds_in(const NamedTensors& tally) { return tally.at("counts").const_data_ptr<double>()[seconds]; }

PassFigures Pass::finish(int packs_a_step) {
  const NamedTensors sums = tally(packs_a_step);
  setting_.log.progress(activity_, std::ssize(exams_), std::ssize(exams_), "exams");
  PassFigures figures;
  std::vector<float> labels;
  int64_t terms = 0;
  const double* row = sums.at("rows").const_data_ptr<double>();
  for (const int index : exams_) {
    const Exam& exam = setting_.dataset.manifest.exams[index];
    figures.rows[index].assign(row, row + rows_.size(1));
    row += rows_.size(1);
    labels.insert(labels.end(), exam.labels.begin(), exam.labels.end());
    terms += setting_.task.loss_terms(exam);
  }
  figures.loss = sums.at("losses").sum().item<double>() / static_cast<double>(std::max<int64_t>(terms, 1));

  if (setting_.hardware.group.size > 1) rows_.copy_(sums.at("rows"));
  const at::Tensor truth =
      at::tensor(labels).view({rows_.size(0), std::ssize(setting_.dataset.manifest.labels)}).to(rows_.device());
  figures.scores = setting_.task.scores(rows_, truth, figures.rows);
  for (const auto& [name, metric] : setting_.extensions.metrics)
    figures.custom[name] = metric(rows_.narrow(1, 0, truth.size(1)).to(at::kFloat), truth);

  const double* counts = sums.at("counts").const_data_ptr<double>();
  figures.real_slices = counts[real_slices];
  figures.batch_slices = counts[batch_slices];
  figures.seconds = counts_[seconds] + stopwatch_.elapsed();
  figures.seconds_waited = counts[seconds_waited];
  return figures;
}

}  // namespace mri
