#include "train/src/inference/centring.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/internal/workers.h"
#include "train/internal/run/layout.h"
#include "train/src/inference/loaded_run.h"
#include "train/src/planning/fingerprint.h"
#include "train/src/run/logs.h"
#include "train/src/statistics/caveats.h"
#include "train/src/targets/targets.h"
#include "volumes/internal/dataset/given_masks.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// In the patient, and the side of the cube around that. The centre of mass, which a stray piece hardly moves.
std::pair<std::array<double, 3>, double> centre_and_side(const LabelMap& map) {
  const std::optional<Box> box = box_around(map);
  std::array<double, 3> index{}, centre{};
  for (size_t axis = 0; axis < 3; ++axis) index[axis] = static_cast<double>(map.grid.shape[axis] - 1) / 2;
  index = centre_of(map).value_or(index);
  double side = 0;
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto& row = map.grid.affine[axis];
    centre[axis] = row[0] * index[0] + row[1] * index[1] + row[2] * index[2] + row[3];
    for (size_t end = 0; box && end < 2; ++end)
      side = std::max(
          side, (2 * std::abs(static_cast<double>((*box)[end][axis]) - index[axis]) + 1) * map.grid.spacing()[axis]);
  }
  return {centre, side};
}

}  // namespace

Centring::Centring(OpenDataset open, std::filesystem::path data, RuntimeOptions runtime, at::Device device,
                   std::string instead)
    : open_(std::move(open)), data_(std::move(data)), runtime_(std::move(runtime)), instead_(std::move(instead)) {
  runtime_.device = device.str();
}

Centring::Regions Centring::from_masks(DatasetRequest request, Log& log) const {
  request.prepare = probe_of(request.prepare);
  request.masks_only_centre = !request.data.has_masks();
  request.data.with_masks = !request.data.segment;
  request.reads_masks = request.finds_mask_series = true;
  ProgressLog quiet(log);
  const Dataset probe = open_(request, quiet);
  std::vector<std::optional<Region>> found(probe.stacks.size());
  run_jobs(found.size(), request.threads, {"Centring", "masks"}, log, [&](size_t exam) {
    for (size_t series = 0; series < probe.stacks[exam].size() && !found[exam]; ++series) {
      const std::optional<LabelMap> mask = given_mask(probe, exam, series);
      if (!mask) continue;
      const auto [centre, side] = centre_and_side(*mask);
      const Exam& own = probe.manifest.exams[exam];
      if (side > 0) found[exam] = {centre, side, mask->grid.has_spacing, own.split == Split::train, false, own.fold};
    }
  });
  Regions regions;
  for (size_t exam = 0; exam < found.size(); ++exam) {
    if (found[exam]) regions[probe.manifest.exams[exam].id] = *found[exam];
  }
  return regions;
}

Centring::Regions Centring::from_run(const std::string& run, const DatasetRequest& request, Log& log) const {
  if (data_.empty() || !std::filesystem::exists(run) || table_names(read_model_header(run).options).of_masks == nullptr)
    throw Error(
        fmt::format("--crop-to takes \"mask\", or a run that gives masks for a table's scans. {} is none.", run));
  PredictOptions options;
  options.data = request.data;
  // These are about other classes than the run's.
  options.data.regions.clear();
  options.data.unknown.clear();
  options.runtime = runtime_;
  // The other splits may be made up, and then differ with the labels.
  if (request.splits == std::vector{Split::test}) options.split = Split::test;
  ProgressLog quiet(log);
  const LoadedRun loaded(run, options, quiet);
  const NewExams exams = loaded.open(data_, /*reads_masks=*/false, quiet);
  const MaskJob job{loaded.models, exams.dataset, exams.all, loaded.evaluation};
  fit_in_memory(job, {});
  Regions regions;
  for_each_mask(job, quiet, [&](int index, int64_t /*series*/, const PredictedMask& mask) {
    const Exam& exam = exams.dataset.manifest.exams[index];
    const auto [centre, side] = centre_and_side(mask.map);
    const auto note = exams.notes.find(exam.id);
    const bool helped = note != exams.notes.end() && std::ranges::count(note->second.caveats, caveat::trained_on) > 0;
    const bool trains = exam.split == Split::train || exam.split == Split::unassigned;
    if (regions.try_emplace(exam.id, centre, side, mask.map.grid.has_spacing, trains, helped).second && side == 0)
      log.warn(fmt::format("--crop-to finds nothing in exam {}, which keeps its own middle.", shown(exam.id)));
  });
  return regions;
}

const Centring::Regions& Centring::regions(const DatasetRequest& request, Log& log) {
  const std::string& source = source_for(request);
  if (!found_.contains(source))
    found_[source] = source == "mask" ? from_masks(request, log) : from_run(source, request, log);
  if (found_[source].empty())
    throw Error("--crop-to mask needs a mask for each exam. For exams without, pass a segmentation run as --crop-to.");
  return found_[source];
}

Dataset Centring::open(DatasetRequest request, Log& log) {
  if (request.prepare.crop_to.empty()) return open_(request, log);
  for (const auto& [id, region] : regions(request, log)) request.centres[id] = region.centre;
  Dataset dataset = open_(request, log);

  request.prepare = probe_of(request.prepare);
  request.centres.clear();
  ProgressLog quiet(log);
  const Dataset probe = open_(request, quiet);
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    const std::vector<Exam>& all = probe.manifest.exams;
    const size_t same = std::ranges::find(all, dataset.manifest.exams[exam].id, &Exam::id) - all.begin();
    for (size_t series = 0; same < all.size() && series < dataset.stacks[exam].size(); ++series) {
      dataset.stacks[exam][series].fingerprint = probe.stacks[same][series].fingerprint;
      if (dataset.stack_masks.empty()) continue;
      dataset.stack_masks[exam][series].stack.fingerprint = probe.stack_masks[same][series].stack.fingerprint;
    }
  }
  return dataset;
}

Organ Centring::organ(const DatasetRequest& request, Log& log) {
  // Room for the organ's surroundings, and for a centre that is a little off.
  constexpr double margin = 1.25;
  const Regions& all = regions(request, log);
  std::set<std::optional<int>> folds;
  bool has_sizes = true;
  for (const auto& [id, region] : all) {
    if (region.trains) folds.insert(region.fold);
    has_sizes = has_sizes && region.has_sizes;
  }
  double side = HUGE_VAL;
  for (const std::optional<int> held_out : folds) {
    std::vector<double> sides;
    for (const auto& [id, region] : all) {
      if (region.trains && region.side > 0 && (!held_out || region.fold != held_out)) sides.push_back(region.side);
    }
    if (!sides.empty()) side = std::min(side, quantile_of(sides, 0.95));
  }
  if (std::isinf(side)) throw Error("--crop-to finds nothing in any training exam.");
  return {margin * side, has_sizes};
}

void Centring::add_caveats(const DatasetRequest& request, ExamNotes& notes) const {
  if (request.prepare.crop_to.empty()) return;
  for (const auto& [id, region] : found_.at(source_for(request))) {
    if (region.helped_centre) notes[id].caveats.emplace_back(caveat::helped_centre);
    if (source_for(request) == "mask") notes[id].caveats.emplace_back(caveat::centred_on_truth);
  }
}

}  // namespace mri
