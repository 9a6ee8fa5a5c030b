#include "train/src/candidates/features.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include "base/internal/hash.h"
#include "models/internal/files/weights.h"
#include "mri/models/classifier.h"
#include "mri/models/pooling.h"
#include "train/src/step/evaluation.h"
#include "train/src/step/first_model.h"
#include "volumes/internal/cache/folder.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Rises whenever the same weights would give other features.
constexpr int features_version = 3;

fs::path file_for(const Dataset& dataset, const Encoder& encoder, const ModelPlan& plan) {
  const FitOptions& options = plan.options;
  // Rounding depends on how and where the work is done, and a run must repeat whether or not it finds the file.
  const RuntimeOptions& runtime = options.runtime;
  std::string recipe =
      fmt::format("{} {} {} {} {} {} {} {} {}", features_version, options.model.adjacent, plan.model.spatial_pooling,
                  static_cast<int>(runtime.precision), runtime.device, at::get_num_threads(), runtime.fuse_layers,
                  runtime.fuse_pooling, runtime.round_packs);
  recipe += fmt::format(" {} {} {} {} {}", plan.model.scaling.mean, plan.model.scaling.deviation,
                        plan.model.pools_centre, plan.model.pixel_mm, plan.model.compares_series);
  fs::path cache;
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    for (const CachedStack& stack : dataset.stacks[exam]) {
      recipe +=
          fmt::format(" {} {}", stack.file.filename().string(), dataset.manifest.exams[exam].split == Split::test);
      if (stack.depth > 0) cache = stack.file.parent_path();
    }
  }
  return cache / fmt::format("{:016x}.features", hash_of(to_stored(state_of(encoder)), hash_of(recipe)));
}

FrozenFeatures read_features(const fs::path& file) {
  try {
    const StoredFile contents = read_stored(file);
    NamedTensors tensors = is_intact(contents) ? to_torch(contents.tensors) : NamedTensors();
    return {tensors["features"], tensors["focal"]};
  } catch (const Error&) {
    return {};
  }
}

FrozenFeatures compute_features(Classifier& model, const Dataset& dataset, const FitOptions& options,
                                const Hardware& hardware, Log& log) {
  std::vector<int> exams;
  std::vector<int64_t> first_rows = {0};
  for (int exam = 0; exam < std::ssize(dataset.stacks); ++exam) {
    if (dataset.manifest.exams[exam].split != Split::test) exams.push_back(exam);
    first_rows.push_back(first_rows.back() + depth_of(dataset.stacks[exam]).slices);
  }
  const at::NoGradGuard no_grad;
  model.to(hardware.device);
  const int64_t width = model.head_feature_count(), series = std::ssize(dataset.manifest.series);
  const FrozenFeatures features{at::zeros({first_rows.back(), width}),
                                at::zeros({std::ssize(dataset.stacks), series, model.feature_count() - width})};
  const auto keep = [&](const Batch& batch) {
    const at::Tensor encoded = model.encode(batch), by_slice = encoded.slice(1, 0, width).cpu();
    const at::Tensor focal = sum_by_stack(encoded.slice(1, width), batch.owners, batch.depths).cpu();
    int64_t first = 0, slot = 0;
    for (const int exam : batch.exams) {
      const int64_t slices = first_rows[exam + 1] - first_rows[exam];
      features.by_slice.narrow(0, first_rows[exam], slices)
          .copy_(by_slice.narrow(0, std::exchange(first, first + slices), slices));
      features.focal[exam].copy_(focal.narrow(0, series * slot++, series));
    }
  };
  for_each_batch(dataset, exams, by_this_process(hardware, options), "Computing features", log, keep);
  return features;
}

}  // namespace

FrozenFeatures cached_features(const Dataset& dataset, const ModelPlan& plan, const Hardware& hardware, Log& log) {
  const FitOptions& options = plan.options;
  const auto model = std::dynamic_pointer_cast<Classifier>(first_model(plan, log));
  const fs::path file = file_for(dataset, model->encoder(), plan);
  // A custom encoder's code may have changed while its weights have not.
  const bool keeps = !options.model.custom_encoder;
  FrozenFeatures features = keeps ? read_features(file) : FrozenFeatures();
  const bool found = features.by_slice.defined();
  if (!found) features = compute_features(*model, dataset, options, hardware, log);
  try {
    if (!found && keeps)
      write_sealed(file, {to_stored({{"features", features.by_slice}, {"focal", features.focal}}),
                          {{"format_version", std::to_string(features_version)}}});
  } catch (const Error& error) {
    log.warn(fmt::format("The features are not kept. {} {}", error.what(), remedy_for_cache(file.parent_path())));
  }
  log.note(fmt::format("Features: {} for each slice, {}", features.by_slice.size(1),
                       found ? "from the cache" : "computed once"));
  return features;
}

}  // namespace mri
