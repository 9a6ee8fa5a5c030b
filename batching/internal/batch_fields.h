#pragma once

// The one list of a Batch's tensors. Whatever treats them all, such as uploading, a trial or a replay, walks it.

#include <array>

#include "mri/batching/batch.h"
#include "mri/volumes/dataset.h"
#include "volumes/internal/layouts/covariates.h"

namespace mri {

struct BatchShape {
  int64_t slices, size, slots, series, labels;
  int64_t values = 0;
  int64_t channels = 1;
  bool masks = false;
  int exam = 0;  ///< the one that every slot of a trial claims to hold, for a loss that looks its exams up
  int64_t covariates = 0;
  int64_t slice_labels = 0;
};

/// Of the batches of `dataset`, with one slot and no slices yet.
inline BatchShape shape_for(const Dataset& dataset, int64_t size, bool adjacent) {
  const Manifest& manifest = dataset.manifest;
  return {.slices = 0,
          .size = size,
          .slots = 1,
          .series = dataset.series_are_channels ? 1 : std::ssize(manifest.series),
          .labels = std::ssize(manifest.labels),
          .values = manifest.exams.empty() ? 0 : std::ssize(manifest.exams.front().values),
          .channels = dataset.series_are_channels ? std::ssize(manifest.series)
                      : adjacent                  ? 3
                                                  : 1,
          .masks = !dataset.stack_masks.empty(),
          .covariates = count_covariate_inputs(manifest.covariates),
          .slice_labels = std::ssize(dataset.slice_labels.names)};
}

struct BatchField {
  enum class Rows { slices, stacks, slots };
  enum class Holds {
    pixels,   ///< which are rendered on the device
    indices,  ///< int64, laid out on the host
    numbers,  ///< float32, likewise
  };

  at::Tensor Batch::* tensor;
  Rows rows;
  Holds holds;
  int64_t BatchShape::* columns = nullptr;  ///< null: it has one dimension, or pixels

  [[nodiscard]] std::vector<int64_t> sizes(const BatchShape& shape) const {
    const int64_t count = rows == Rows::slices ? shape.slices : shape.slots * (rows == Rows::stacks ? shape.series : 1);
    return columns != nullptr ? std::vector{count, shape.*columns} : std::vector{count};
  }
};

/// Batch::unpadded is not among them: it says which of the others' rows count, and a packed batch has none.
inline constexpr std::array batch_fields = {
    BatchField{&Batch::slices, BatchField::Rows::slices, BatchField::Holds::pixels},
    BatchField{&Batch::masks, BatchField::Rows::slices, BatchField::Holds::pixels},
    BatchField{&Batch::owners, BatchField::Rows::slices, BatchField::Holds::indices},
    BatchField{&Batch::offsets, BatchField::Rows::stacks, BatchField::Holds::indices},
    BatchField{&Batch::depths, BatchField::Rows::stacks, BatchField::Holds::indices},
    BatchField{&Batch::labels, BatchField::Rows::slots, BatchField::Holds::numbers, &BatchShape::labels},
    BatchField{&Batch::values, BatchField::Rows::slots, BatchField::Holds::numbers, &BatchShape::values},
    BatchField{&Batch::weights, BatchField::Rows::slots, BatchField::Holds::numbers},
    BatchField{&Batch::exam_indices, BatchField::Rows::slots, BatchField::Holds::indices},
    BatchField{&Batch::covariates, BatchField::Rows::slots, BatchField::Holds::numbers, &BatchShape::covariates},
    BatchField{&Batch::slice_labels, BatchField::Rows::slices, BatchField::Holds::numbers, &BatchShape::slice_labels},
    BatchField{&Batch::slice_mm, BatchField::Rows::stacks, BatchField::Holds::numbers},
    BatchField{&Batch::pixel_mm2, BatchField::Rows::stacks, BatchField::Holds::numbers},
    BatchField{&Batch::has_mask, BatchField::Rows::stacks, BatchField::Holds::numbers},
    BatchField{&Batch::draws, BatchField::Rows::stacks, BatchField::Holds::indices},
};

}  // namespace mri
