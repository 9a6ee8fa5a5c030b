// The default intensities, on seeded random stacks.

#include <gmock/gmock.h>

#include <cstring>

#include "base/internal/random.h"
#include "mri/base/error.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/prepare/prepared.h"
#include "volumes/src/prepare/quantitative.h"

namespace mri {
namespace {

constexpr int organ_side = 24, organ_depth = 5, shown_side = 64;

// An organ with a bright core, among `margin` blanks on each side. Only the seed and the gain decide its values.
Volume stripped_organ(uint64_t seed, int margin, float blank = 0, double gain = 1) {
  const int side = organ_side + 2 * margin;
  Random random{seed};
  std::vector<float> voxels(static_cast<size_t>(side) * side * organ_depth, blank);
  for (int voxel = 0; voxel < organ_side * organ_side * organ_depth; ++voxel) {
    const int column = voxel % organ_side, row = voxel / organ_side % organ_side;
    const double radius = std::hypot(column - 11.5, row - 11.5);
    if (radius > 11) continue;
    voxels[(voxel / (organ_side * organ_side) * side + row + margin) * side + column + margin] =
        static_cast<float>(gain * random.uniform(300, radius < 4 ? 900 : 500));
  }
  return {{{side, side, organ_depth}, {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 4, 0}}}, false, true, 2},
          voxels,
          false,
          {},
          {},
          {}};
}

std::vector<float> greys_shown(const Volume& volume, const Intensity& intensity = {}) {
  const PreparedStack stack =
      prepare(volume, {.size = shown_side, .spacing = 1, .slice_axis = {}, .intensity = intensity}, {}, "adc");
  std::vector<int16_t> stored(stack.voxels.size() / 2);
  std::memcpy(stored.data(), stack.voxels.data(), stack.voxels.size());
  std::vector<float> greys(stored.size());
  std::ranges::transform(stored, greys.begin(), [&](int16_t level) { return level * stack.scale + stack.offset; });
  return greys;
}

TEST(Greys, NeitherTheAmountNorTheValueOfBlanksMovesThem) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const std::vector<float> cropped = greys_shown(stripped_organ(seed, 0));
    EXPECT_NEAR(std::ranges::max(cropped), 1.1, 0.15);
    for (const auto& [margin, blank] : {std::pair(20, 0.F), {60, 0.F}, {7, -1024.F}})
      ASSERT_THAT(greys_shown(stripped_organ(seed, margin, blank)),
                  ::testing::Pointwise(::testing::FloatNear(1e-3), cropped));
  }
}

TEST(Greys, HotAndColdVoxelsStayNearTheRestAndMoveNoOther) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Volume volume = stripped_organ(seed, 4);
    const std::vector<float> clean = greys_shown(volume);
    Random random{seed, 1};
    auto& voxels = std::get<std::vector<float>>(volume.voxels);
    for (const float spike : {3e4F, 1e30F, -1e9F}) voxels.at(random.below(std::ssize(voxels))) = spike;
    const std::vector<float> spiked = greys_shown(volume);
    int moved = 0;
    for (size_t voxel = 0; voxel < clean.size(); ++voxel)
      moved += std::abs(spiked[voxel] - clean[voxel]) > 0.03 ? 1 : 0;
    EXPECT_LE(moved, 3);
    EXPECT_THAT(spiked, ::testing::Each(::testing::AllOf(::testing::Ge(-1.01), ::testing::Le(2.01))));
  }
}

TEST(Greys, ASmallLesionMayLieFarAboveWhite) {
  Volume volume = stripped_organ(0, 0);
  for (int pixel = 0; pixel < 9; ++pixel)
    std::get<std::vector<float>>(volume.voxels).at((10 + pixel / 3) * organ_side + 10 + pixel % 3) = 3000;
  EXPECT_GT(std::ranges::max(greys_shown(volume)), 4);
}

TEST(Greys, AMapKeepsItsValuesAndAnotherUnitIsRefused) {
  const Intensity scale{.kind = Intensity::Kind::robust, .maps = {{"adc", {0, 2000}}}};
  for (const double gain : {0.5, 1.0, 3.0}) {
    const Volume volume = stripped_organ(1, 20, 0, gain);
    std::vector<float> expected = volume.values();
    for (float& value : expected) value /= 2000;
    ASSERT_THAT(greys_shown(volume, scale), ::testing::Pointwise(::testing::FloatNear(1e-4), expected));
  }
  EXPECT_THROW(greys_shown(stripped_organ(1, 0, 0, 1e-6), scale), Error);
}

TEST(Greys, MapsAreKnownByTheirNames) {
  for (const char* name :
       {"ADC", "ep2d_diff_ADC", "sub-01_T1map", "T2 map", "T2*_Map", "ct", "Apparent Diffusion Coefficient"})
    EXPECT_TRUE(names_a_map(name)) << name;
  for (const char* name : {"t1", "T2_TSE", "sub-01_T1w", "flair", "fieldmap", "infarct", "scan"})
    EXPECT_FALSE(names_a_map(name)) << name;
}

TEST(Greys, TheOptionReadsWhatItWrites) {
  PrepareOptions options;
  const Option option = option_named(describe(options), "intensity");
  for (const std::string text : {"robust", "percentile", "zscore", "-1000,400", "a,b:c:0:0.003,ct:-1024:1500"}) {
    option.set({text});
    EXPECT_EQ(option.get(), Option::Value(text));
  }
  EXPECT_EQ(options.intensity.maps.at("a,b:c")[1], 0.003);
  for (const char* text : {"adc:3", "adc:3:1", "adc:0:1,", "4,2", "linear"})
    EXPECT_THROW(option.set({text}), Error) << text;
}

}  // namespace
}  // namespace mri
