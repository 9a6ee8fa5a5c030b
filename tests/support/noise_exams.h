#pragma once

#include <fmt/format.h>

#include <numeric>

#include "base/internal/files.h"
#include "base/internal/random.h"
#include "mri/volumes/dataset.h"
#include "mri/volumes/write.h"
#include "volumes/internal/cache/entry.h"

namespace mri::testing {

struct NoiseOptions {
  int train = 10;
  int valid = 4;
  int size = 16;
  int min_depth = 2;
  int max_depth = 9;
  bool some_wide = true;  ///< every fourth exam needs 16 bits
};

/// Exams of noise in two series, "a" and "b", with two labels. Every third exam lacks "b", and every fifth a label.
inline Dataset noise_exams(const std::filesystem::path& folder, const NoiseOptions& options = {}) {
  Random random{7};
  const auto write_stack = [&]<class Voxel>(const std::string& name, Voxel levels) {
    Volume volume;
    volume.grid.shape = {options.min_depth + random.below(options.max_depth - options.min_depth + 1), options.size,
                         options.size};
    volume.last_axis_fastest = true;
    std::vector<Voxel> voxels(volume.grid.voxel_count());
    for (Voxel& voxel : voxels) voxel = static_cast<Voxel>(random.below(levels));
    volume.voxels = voxels;
    write_npy(folder / name, volume);
    return name;
  };
  std::string table = "id,path_a,path_b,split,x,y\n";
  for (int exam = 0; exam < options.train + options.valid; ++exam) {
    const std::string a = fmt::format("{}a.npy", exam);
    table += fmt::format(
        "{},{},{},{},{},{}\n", exam,
        options.some_wide && exam % 4 == 1 ? write_stack(a, int16_t{4000}) : write_stack(a, uint8_t{255}),
        exam % 3 == 2 ? "" : write_stack(fmt::format("{}b.npy", exam), uint8_t{255}),
        exam < options.train ? "train" : "valid", exam % 2, exam % 5 == 4 ? "" : std::to_string(exam / 2 % 2));
  }
  write_file(folder / "manifest.csv", {table});
  DatasetRequest request;
  request.prepare.size = options.size;
  request.cache = folder / "cache";
  Log quiet;
  return open_dataset(folder / "manifest.csv", request, quiet);
}

/// The exams' first series, with masks that give 2 to its brighter voxels and 5 to its brightest.
inline Dataset with_masks(Dataset dataset, const std::filesystem::path& folder) {
  dataset.manifest = {{"a"}, {}, dataset.manifest.exams};
  dataset.mask_values = {2, 5};
  for (size_t exam = 0; exam < dataset.stacks.size(); ++exam) {
    dataset.manifest.exams[exam].labels.clear();
    dataset.stacks[exam].resize(1);
    const CachedStack& stack = dataset.stacks[exam].front();
    const MappedStack mapped(stack);
    PreparedStack mask{.depth = stack.depth, .size = stack.size};
    for (int64_t voxel = 0; voxel < stack.voxel_count(); ++voxel) {
      const float grey = static_cast<float>(mapped.stored(voxel)) * stack.scale + stack.offset;
      mask.voxels += static_cast<char>(grey > 0.8 ? 5 : grey > 0.5 ? 2 : 0);
    }
    dataset.stack_masks.push_back({{write_entry(folder / fmt::format("{}.mask", exam), mask, {}).stack}});
  }
  return dataset;
}

/// Likewise, but the exams keep their labels, and every third has no mask.
inline Dataset with_masks_and_labels(const Dataset& labelled, const std::filesystem::path& folder) {
  Dataset dataset = with_masks(labelled, folder);
  dataset.manifest = labelled.manifest;
  dataset.manifest.series = {"a"};
  for (size_t exam = 2; exam < dataset.stack_masks.size(); exam += 3) dataset.stack_masks[exam] = {{}};
  return dataset;
}

/// With grades, a number, a time to an event, covariates and slice labels too, some of each unknown.
inline Dataset with_every_kind(Dataset dataset, DataOptions& options) {
  Manifest& manifest = dataset.manifest;
  manifest.targets.push_back({"grade", {"1", "2", "3"}, true});
  manifest.labels = labels_of(manifest.targets);
  manifest.outcomes = {{"regress", {"age"}}, {"survival", {"months", "died"}}};
  options.outcomes = {{"regress", {"age"}}, {"survival", {"months", "died"}}};
  manifest.covariates = {{"weight"}, {"sex", {"f", "m"}}};
  dataset.slice_labels.names = {"x"};
  for (int index = 0; index < std::ssize(manifest.exams); ++index) {
    Exam& exam = manifest.exams[index];
    for (int grade = 0; grade < 3; ++grade) exam.labels.push_back(index % 3 == grade ? 1 : 0);
    exam.values = {index % 7 == 3 ? NAN : 40.0 + index, 1.0 + index * 5 % 11, index % 4 == 0 ? 0.0 : 1.0};
    exam.covariates = {index % 6 == 1 ? NAN : 60.0 + index * 7 % 13, index / 3 % 2 == 0 ? 0.0 : 1.0};
    std::vector<float>& slices = dataset.slice_labels.values.emplace_back(2).front();
    for (int slice = 0; index % 2 == 0 && slice < dataset.stacks[index][0].depth; ++slice)
      slices.push_back(slice == 1 ? 1 : 0);
  }
  return dataset;
}

inline std::vector<int> all_exams(const Dataset& dataset) {
  std::vector<int> exams(dataset.stacks.size());
  std::iota(exams.begin(), exams.end(), 0);
  return exams;
}

}  // namespace mri::testing
