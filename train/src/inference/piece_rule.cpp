#include "train/src/inference/piece_rule.h"

#include <nlohmann/json.hpp>

#include "train/internal/statistics/mask_figures.h"

namespace mri {
namespace {

constexpr const char* piece_rule_key = "least_piece";

double size_of_voxel(const Grid& grid) { return 1000 * volume_in_ml(grid, 1).value_or(0.001); }

}  // namespace

PieceEvidence weigh_pieces(const LabelMap& predicted, const LabelMap& truth, int value) {
  if (std::ranges::count(truth.values, unknown_voxel) > 0) return {};
  const double voxel = size_of_voxel(predicted.grid);
  PieceEvidence evidence;
  std::vector<std::pair<int32_t, double>> hits;  // each true voxel that is predicted, with its piece's size
  for (const std::vector<int32_t>& piece : find_pieces(predicted, value, Joined::by_faces)) {
    const double size = voxel * static_cast<double>(piece.size());
    const size_t before = hits.size();
    for (const int32_t place : piece) {
      if (truth.values[place] == value) hits.emplace_back(place, size);
    }
    evidence.pieces.push_back({size, voxel * static_cast<double>(hits.size() - before)});
  }
  std::ranges::sort(hits);
  for (const std::vector<int32_t>& lesion : find_pieces(truth, value, Joined::by_corners)) {
    double largest = 0;
    for (const int32_t place : lesion) {
      const auto hit = std::ranges::lower_bound(hits, std::pair(place, 0.0));
      if (hit != hits.end() && hit->first == place) largest = std::max(largest, hit->second);
    }
    if (largest > 0) evidence.finders.push_back(largest);
  }
  return evidence;
}

double least_piece(std::span<const PieceEvidence* const> stacks) {
  constexpr size_t least_finders = 10, least_false_pieces = 3;
  std::vector<double> finders;
  for (const PieceEvidence* stack : stacks) std::ranges::copy(stack->finders, std::back_inserter(finders));
  if (finders.size() < least_finders) return 0;
  const double limit = std::ranges::min(finders) / 10;
  size_t false_pieces = 0;
  double false_less_true = 0;
  for (const PieceEvidence* stack : stacks) {
    for (const auto& [size, real] : stack->pieces) {
      false_pieces += size < limit && real == 0 ? 1 : 0;
      false_less_true += size < limit ? size - 2 * real : 0;
    }
  }
  return false_pieces >= least_false_pieces && false_less_true > 0 ? limit : 0;
}

int64_t voxels_of_size(double size, const Grid& grid) { return std::llround(std::ceil(size / size_of_voxel(grid))); }

PieceRule stored_piece_rule(const SavedModel& model) try {
  const auto stored = model.metadata.find(piece_rule_key);
  return stored == model.metadata.end() ? PieceRule() : nlohmann::json::parse(stored->second).get<PieceRule>();
} catch (const nlohmann::json::exception&) {
  throw Error("The rule for small pieces in these weights is damaged.");
}

void store_piece_rule(const std::filesystem::path& weights, const PieceRule& rule) {
  StoredFile contents = read_stored(weights);
  contents.metadata[piece_rule_key] = nlohmann::json(rule).dump();
  write_stored(weights, contents);
}

}  // namespace mri
