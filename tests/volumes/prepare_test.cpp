#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/internal/random.h"
#include "volumes/internal/prepare/prepared.h"

namespace mri {
namespace {

using Point = std::array<double, 3>;

template <class Value>
Volume volume_of(const Grid& grid, Value value) {
  std::vector<float> voxels;
  for (int64_t k = 0; k < grid.shape[2]; ++k) {
    for (int64_t j = 0; j < grid.shape[1]; ++j) {
      for (int64_t i = 0; i < grid.shape[0]; ++i) voxels.push_back(static_cast<float>(value(i, j, k)));
    }
  }
  return {grid, voxels, false, {}, {}, {}};
}

Grid unoriented(std::array<int64_t, 3> shape, double across = 1, double down = 1) {
  return {shape, {{{across, 0, 0, 0}, {0, down, 0, 0}, {0, 0, 9, 0}}}, false, true, 2};
}

double value_at(const PreparedStack& stack, int column, int row, int slice = 0) {
  const size_t index = (static_cast<size_t>(slice) * stack.size + row) * stack.size + column;
  int16_t stored = static_cast<uint8_t>(stack.voxels.at(index));
  if (stack.bytes_per_voxel == 2) std::memcpy(&stored, &stack.voxels.at(2 * index), 2);
  return stored * double{stack.scale} + stack.offset;
}

Point moved(const Affine& affine, const Point& point) {
  Point out{};
  for (size_t row = 0; row < 3; ++row) {
    out[row] = affine[row][0] * point[0] + affine[row][1] * point[1] + affine[row][2] * point[2] + affine[row][3];
  }
  return out;
}

PrepareOptions sized(int size, std::optional<double> spacing = {}, Fit fit = Fit::scale) {
  return {.size = size, .spacing = spacing, .fit = fit, .slice_axis = {}, .intensity = {Intensity::Kind::percentile}};
}

TEST(Prepare, PercentilesBecomeZeroAndOneAndTheTopIsNotClipped) {
  // 100 voxels: 10 to 108, and one of 206. So the 1st percentile is 10 and the 99th is 108.
  const auto value = [](int64_t i, int64_t j, int64_t) { return i + 10 * j == 99 ? 206 : 10 + i + 10 * j; };
  const PreparedStack stack = prepare(volume_of(unoriented({10, 10, 1}), value), sized(14, 1.0));
  EXPECT_EQ(stack.bytes_per_voxel, 1);
  for (int row = 0; row < 14; ++row) {
    for (int column = 0; column < 14; ++column) {
      const bool padding = row < 2 || row > 11 || column < 2 || column > 11;
      const double expected = padding ? 0 : static_cast<double>(value(column - 2, row - 2, 0) - 10) / 98;
      ASSERT_NEAR(value_at(stack, column, row), expected, 1e-6) << column << ' ' << row;
    }
  }
}

TEST(Prepare, CroppingCopiesTheCentreOfWideValuesExactly) {
  const auto value = [](int64_t i, int64_t j, int64_t) { return 4000 * i + j - 20'000; };
  const PreparedStack stack = prepare(volume_of(unoriented({15, 12, 1}), value), sized(10, {}, Fit::crop));
  EXPECT_EQ(stack.bytes_per_voxel, 2);
  for (int row = 0; row < 10; ++row) {
    for (int column = 0; column < 10; ++column) {
      ASSERT_EQ(std::lround(value_at(stack, column, row) / stack.scale), 4000 * column + row);
    }
  }
  EXPECT_EQ(moved(stack.provenance.to_source, {0, 0, 0}), (Point{2, 1, 0}));
}

TEST(Prepare, ADiscStaysRoundWhenPixelsAreNot) {
  // 100 x 80 mm with a disc of radius 30 mm, at 2 mm a pixel.
  const auto disc = [](int64_t i, int64_t j, int64_t) {
    return std::hypot((i - 99.5) * 0.5, (j - 39.5) * 1.0) < 30 ? 100 : 0;
  };
  const PreparedStack stack = prepare(volume_of(unoriented({200, 80, 1}, 0.5, 1), disc), sized(50));
  double across = 0;
  double down = 0;
  for (int step = 0; step < 50; ++step) {
    across += value_at(stack, step, 25);
    down += value_at(stack, 25, step);
  }
  EXPECT_NEAR(across, 30, 0.3);
  EXPECT_NEAR(down, 30, 0.3);
}

TEST(Prepare, ShrinkingAveragesStripesAway) {
  // Above, stripes of one pixel, which point samples every third pixel would keep. Below, plain 0 and 100.
  const auto value = [](int64_t i, int64_t j, int64_t) { return j < 48 ? 100 * (i % 2) : 100 * (i / 48); };
  const PreparedStack stack = prepare(volume_of(unoriented({96, 96, 1}), value), sized(32));
  for (int column = 1; column < 31; ++column) EXPECT_NEAR(value_at(stack, column, 5), 0.5, 0.06) << column;
}

TEST(Prepare, EveryOrderOfAxesFacesTheDocumentedWayAndMapsBackToItsSource) {
  // By the world axis that runs across slices: where columns, rows and slices run, as plane.h has it.
  const std::array<std::array<Point, 3>, 3> ways{{{{{0, -1, 0}, {0, 0, -1}, {1, 0, 0}}},
                                                  {{{-1, 0, 0}, {0, 0, -1}, {0, -1, 0}}},
                                                  {{{-1, 0, 0}, {0, -1, 0}, {0, 0, 1}}}}};
  const std::array planes{Plane::sagittal, Plane::coronal, Plane::axial};
  for (uint64_t round = 0; round < 100; ++round) {
    Random random{round};
    std::vector<int> world_axis{0, 1, 2};
    random.shuffle(world_axis);
    const auto thick = static_cast<size_t>(random.below(3));
    Grid grid{{}, {}, true, true, {}};
    for (size_t axis = 0; axis < 3; ++axis) {
      grid.shape[axis] = axis == thick ? 4 : 20 + random.below(9);
      grid.affine[world_axis[axis]][axis] =
          (axis == thick ? 5 : random.uniform(0.9, 1.2)) * (random.below(2) == 0 ? 1 : -1);
    }
    const auto ramp = [&](const Point& index) {
      const Point world = moved(grid.affine, index);
      return world[0] + 2.3 * world[1] - 3.7 * world[2];
    };
    const auto at_voxel = [&](int64_t i, int64_t j, int64_t k) { return ramp({1.0 * i, 1.0 * j, 1.0 * k}); };
    const PreparedStack stack = prepare(volume_of(grid, at_voxel), sized(48, 0.7));
    ASSERT_EQ(stack.plane, planes.at(world_axis[thick]));
    ASSERT_EQ(stack.depth, 4);

    const auto source = [&](int column, int row, int slice) {
      return moved(stack.provenance.to_source, {1.0 * column, 1.0 * row, 1.0 * slice});
    };
    const std::array steps{source(25, 24, 1), source(24, 25, 1), source(24, 24, 2)};
    for (size_t role = 0; role < 3; ++role) {
      for (size_t axis = 0; axis < 3; ++axis) {
        const double step = moved(grid.affine, steps[role])[axis] - moved(grid.affine, source(24, 24, 1))[axis];
        ASSERT_NEAR(step, ways.at(world_axis[thick])[role][axis] * (role == 2 ? 5 : 0.7), 1e-3) << round;
      }
    }
    // Linear interpolation keeps a ramp, up to the scale of intensity.
    const double gain =
        (value_at(stack, 32, 24, 1) - value_at(stack, 16, 24, 1)) / (ramp(source(32, 24, 1)) - ramp(source(16, 24, 1)));
    ASSERT_GT(gain, 0);
    ASSERT_NEAR(value_at(stack, 18, 30, 3) - value_at(stack, 24, 17, 0),
                gain * (ramp(source(18, 30, 3)) - ramp(source(24, 17, 0))), 2e-3);
  }
}

TEST(Prepare, RescalesOfSingleSlicesFollowTheSlicesAlongAnyAxis) {
  Grid grid = unoriented({8, 8, 8});
  grid.has_orientation = true;
  grid.affine[2][2] = -1;
  const Volume real = volume_of(grid, [](int64_t i, int64_t j, int64_t k) { return (i + 3 * j) * (k + 1) - k; });
  Volume stored = volume_of(grid, [](int64_t i, int64_t j, int64_t) { return i + 3 * j; });
  for (int slice = 0; slice < 8; ++slice) stored.rescales.push_back({slice + 1.0, -1.0 * slice});
  for (const int axis : {0, 1, 2}) {
    const PrepareOptions options{8, {}, Fit::scale, axis};
    EXPECT_EQ(prepare(stored, options).voxels, prepare(real, options).voxels) << axis;
  }
}

TEST(Prepare, BlankAndSparseStacksStayFinite) {
  const PreparedStack blank = prepare(volume_of(unoriented({21, 21, 2}), [](auto...) { return 0.3; }), sized(16));
  EXPECT_TRUE(blank.blank);
  EXPECT_EQ(value_at(blank, 8, 8), 0);
  const auto dot = [](int64_t i, int64_t j, int64_t) { return i == 3 && j == 4 ? 9 : 2; };
  const PreparedStack sparse = prepare(volume_of(unoriented({16, 16, 1}), dot), sized(16));
  EXPECT_FALSE(sparse.blank);
  EXPECT_NEAR(value_at(sparse, 3, 4), 1, 1e-6);
  EXPECT_EQ(value_at(sparse, 4, 3), 0);
}

}  // namespace
}  // namespace mri
