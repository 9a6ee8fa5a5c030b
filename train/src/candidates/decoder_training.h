#pragma once

#include "models/internal/networks/segment_and_measure.h"
#include "train/src/candidates/candidate_plan.h"

namespace mri {

/// All that is kept of one exam while decoders learn, on the host.
struct EncodedExam {
  Batch batch;  ///< of it alone, without its slices
  SegmentAndMeasure::Encoded encoded;
  at::Tensor classes = {};  ///< [slices, 1 + classes] bool: whether the slice is known, and which classes it holds
  at::Tensor undrawn = {};  ///< likewise, as offsets_for_undrawn()

  [[nodiscard]] bool has_masks() const { return classes.any().item<bool>(); }
};

/// `batch` has one exam and no blanks.
EncodedExam encode_exam(const SegmentAndMeasure& model, const Batch& batch, const Dataset& dataset);

FrozenMaps on_device(FrozenMaps maps, at::Device device);

struct DecoderJob {
  MaskDecoder& decoder;
  std::vector<const EncodedExam*> exams;  ///< with masks
  uint64_t seed;
};

/// On slabs of the exams' masked stacks. `tell_progress` gets the steps of all together, on this thread, and may throw.
void train_decoders(const std::vector<DecoderJob>& jobs, int64_t steps,
                    const std::function<void(int64_t)>& tell_progress);

}  // namespace mri
