#include "train/src/inference/own_grid.h"

#include <ATen/ATen.h>

#include "volumes/internal/cache/entry.h"
#include "volumes/internal/prepare/regrid.h"

namespace mri {
namespace {

// Where the scan's voxels lie along the prepared columns, rows or slices. Each of those runs along one axis of the
// scan.
class ScanAxis {
 public:
  ScanAxis(const Provenance& from, size_t role, int64_t count, at::Device device) {
    const auto* row =
        std::ranges::max_element(from.to_source, {}, [&](const auto& own) { return std::abs(own.at(role)); });
    axis = row - from.to_source.begin();
    const at::Tensor places = (at::arange(from.source.shape.at(axis), at::kDouble) - (*row)[3]) / row->at(role);
    const at::Tensor within = places.clamp(0, count - 1);
    const at::Tensor seen = (places - within).abs() <= 0.501;
    lower_ = (within + 1e-6).floor().to(device, at::kLong);
    upper_ = (lower_ + 1).clamp_max(count - 1);
    share_ = (within - (within + 1e-6).floor()).clamp_min(0).to(device, at::kFloat);
    seen_ = seen.to(device, at::kFloat);
    const double gap = 0.5 + 1 / std::abs(row->at(role));
    cut = {places.min().item<double>() < -gap, places.max().item<double>() > static_cast<double>(count - 1) + gap};
  }

  // Along the last dimension of `maps`, or the one before.
  [[nodiscard]] at::Tensor resample(const at::Tensor& maps, int64_t dimension) const {
    const auto along = [&](const at::Tensor& line) { return dimension == -1 ? line : line.unsqueeze(1); };
    return maps.index_select(dimension, lower_)
        .lerp_(maps.index_select(dimension, upper_), along(share_))
        .mul_(along(seen_));
  }

  int64_t axis;
  std::array<bool, 2> cut{};  // whether the scan goes on before the first pixel, and after the last

 private:
  at::Tensor lower_, upper_, share_, seen_;
};

// A region that is likelier than not may be so through several classes, none of which beats the background alone.
at::Tensor likeliest_class(const at::Tensor& shares, const at::Tensor& regions) {
  if (regions.numel() == 0) return std::get<1>(shares.max(1));
  const at::Tensor agreement = regions.t().matmul(regions - 0.5).to(shares.device());
  return std::get<1>((shares + 1000 * agreement.matmul(shares.flatten(2)).view_as(shares)).max(1));
}

bool has_class(const at::Tensor& shares) {
  return (shares.slice(1, 1).amax(1) > shares.select(1, 0)).any().item<bool>();
}

}  // namespace

PredictedMask on_own_grid(const at::Tensor& shares, const CachedStack& stack, const std::vector<int>& values,
                          bool with_probabilities, const at::Tensor& regions) {
  const Provenance from = entry_of(stack).provenance;
  const Grid& grid = from.source;
  const ScanAxis columns(from, 0, stack.size, shares.device()), rows(from, 1, stack.size, shares.device());
  PredictedMask mask{{grid, std::vector<int16_t>(grid.voxel_count())}};
  if (with_probabilities) mask.probabilities.assign(values.size(), std::vector<float>(grid.voxel_count()));
  const auto by_slice = [&](void* voxels, at::ScalarType type) {
    return at::from_blob(voxels, {grid.shape[2], grid.shape[1], grid.shape[0]}, type)
        .permute({columns.axis + rows.axis - 1, 2 - rows.axis, 2 - columns.axis});
  };
  const at::Tensor value_of = at::constant_pad_nd(at::tensor(values), {1, 0}).to(shares.device());
  const bool reversed = index_in_scan(from, 0) > 0;
  const int64_t piece = std::max<int64_t>(
      1,
      (int64_t{1} << 22) / (shares.size(1) * std::max(from.shape[0] * from.shape[1], shares.size(2) * shares.size(3))));
  for (int64_t first = 0; first < stack.depth; first += piece) {
    at::Tensor own = columns.resample(rows.resample(shares.slice(0, first, first + piece), -2), -1);
    if (reversed) own = own.flip(0);
    const auto put = [&](void* voxels, at::ScalarType type, const at::Tensor& slices) {
      by_slice(voxels, type).narrow(0, reversed ? stack.depth - first - own.size(0) : first, own.size(0)).copy_(slices);
    };
    put(mask.map.values.data(), at::kShort, value_of.take(likeliest_class(own, regions)));
    for (int64_t number = 0; number < std::ssize(mask.probabilities); ++number)
      put(mask.probabilities[number].data(), at::kFloat, own.select(1, number + 1));
  }
  for (const int64_t end : {0, 1}) {
    mask.reaches_edge = mask.reaches_edge || (columns.cut.at(end) && has_class(shares.select(3, -end))) ||
                        (rows.cut.at(end) && has_class(shares.select(2, -end)));
  }
  return mask;
}

LabelMap nearest_on_own_grid(const at::Tensor& classes, const CachedStack& stack, const std::vector<int>& values) {
  const at::Tensor numbers = classes.cpu().contiguous();
  std::vector<int16_t> voxels(numbers.numel());
  std::transform(numbers.const_data_ptr<uint8_t>(), numbers.const_data_ptr<uint8_t>() + numbers.numel(), voxels.begin(),
                 [&](uint8_t number) { return static_cast<int16_t>(number == 0 ? 0 : values[number - 1]); });
  Volume volume = on_source_grid<int16_t>(voxels, entry_of(stack).provenance, stack.size);
  return {volume.grid, std::get<std::vector<int16_t>>(std::move(volume.voxels))};
}

}  // namespace mri
