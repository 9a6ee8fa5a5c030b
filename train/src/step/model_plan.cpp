#include "train/src/step/model_plan.h"

#include "volumes/internal/layouts/folds.h"

namespace mri {

std::vector<std::optional<int>> folds_to_train(const Manifest& manifest) {
  const std::vector<int> folds = folds_of(manifest);
  if (folds.empty()) return {std::nullopt};
  return {folds.begin(), folds.end()};
}

Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold) {
  for (Exam& exam : dataset.manifest.exams) {
    if (fold && exam.fold == fold) exam.split = Split::valid;
  }
  return dataset;
}

std::vector<int> exams_in_use(const Manifest& manifest) {
  std::vector<int> exams = exams_in(manifest, Split::train);
  std::ranges::copy(exams_in(manifest, Split::valid), std::back_inserter(exams));
  return exams;
}

}  // namespace mri
