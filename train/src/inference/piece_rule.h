#pragma once

// Which small pieces to remove from predicted masks, as held-out predictions suggest.

#include <span>

#include "train/src/run/model_file.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

/// By class: smaller pieces are removed. In mm³, or in voxels where a file has no sizes.
using PieceRule = std::vector<double>;

/// Of one class in one held-out stack, in those units.
struct PieceEvidence {
  std::vector<std::array<double, 2>> pieces = {};  ///< each predicted one's size, and how much of it is true
  std::vector<double> finders = {};  ///< for each true lesion that any piece touches, the size of the largest such
};

/// Nothing for a mask with unknown voxels.
PieceEvidence weigh_pieces(const LabelMap& predicted, const LabelMap& truth, int value);

/// A tenth of the smallest piece that has found a lesion, if there are enough to go by and what lies below that is
/// mostly false. Else 0.
double least_piece(std::span<const PieceEvidence* const> stacks);

int64_t voxels_of_size(double size, const Grid& grid);

/// Empty if the model has none.
PieceRule stored_piece_rule(const SavedModel& model);
void store_piece_rule(const std::filesystem::path& weights, const PieceRule& rule);

}  // namespace mri
