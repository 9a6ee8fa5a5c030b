#include "batching/src/render/render.h"

#include "batching/internal/augment.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"

namespace mri::testing {
namespace {

using ::testing::HasSubstr;

constexpr int size = 21;

struct RenderTest : ::testing::TestWithParam<at::ScalarType> {
  RenderTest() {
    at::manual_seed(1);
    store = at::randint(GetParam() == at::kByte ? 0 : -255, 256, {5, size, size}, GetParam());
    const AugmentOptions wild{.rotation = 180, .shift = 0.5, .scale = 0.5, .contrast = 0.5};
    const CachedStack stack{.file = {}, .scale = 1.0F / 255, .offset = -0.1F};
    for (uint64_t i = 0; i < 30; ++i)
      draws.push_back(draw_transform(stack, i == 0 ? AugmentOptions{.enabled = false} : wild, Random{i}));
    rows = at::randint(5, {30}, at::kLong);
    transforms = at::from_blob(draws.data(), {30, slice_transform_floats});
    expected = render_plain(store, rows, transforms, at::kFloat);
  }

  std::vector<SliceTransform> draws;
  at::Tensor store, rows, transforms, expected;
};

TEST_P(RenderTest, CpuKernelEqualsGridSample) {
  EXPECT_LT(largest_gap(fused_render(at::kCPU)(store, rows, transforms, at::kFloat), expected), 1e-4);
  const at::Tensor rounded = fused_render(at::kCPU)(store, rows, transforms, at::kBFloat16);
  EXPECT_TRUE(rounded.equal(fused_render(at::kCPU)(store, rows, transforms, at::kFloat).to(at::kBFloat16)));
}

TEST_P(RenderTest, CudaKernelsPixelFunctionEqualsGridSample) {
  const at::Tensor actual = at::empty(expected.sizes());
  auto* out = actual.data_ptr<float>();
  const auto render = [&]<class Stored>(const Stored* voxels, const SliceTransform& draw) {
    const StoredSlice<Stored> source{voxels, size, draw.scale, draw.offset};
    for (int pixel = 0; pixel < size * size; ++pixel)
      *out++ = warp_pixel(draw, source, size, pixel % size, pixel / size);
  };
  for (int64_t i = 0; i < rows.size(0); ++i) {
    const at::Tensor slice = store[rows[i].item<int64_t>()];
    if (GetParam() == at::kByte) {
      render(slice.const_data_ptr<uint8_t>(), draws[i]);
    } else {
      render(slice.const_data_ptr<int16_t>(), draws[i]);
    }
  }
  EXPECT_LT(largest_gap(actual, expected), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Widths, RenderTest, ::testing::Values(at::kByte, at::kShort));

TEST(Render, AFaultyKernelIsReplacedWithAWarning) {
  RecordingLog log;
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16, at::kHalf}) {
    EXPECT_EQ(checked_render(fused_render(at::kCPU), at::kByte, 512, precision, log), fused_render(at::kCPU));
  }
  EXPECT_EQ(log.warnings, "");
  const Render ignores_rows = [](const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                                 at::ScalarType precision) {
    return render_plain(store, rows * 0, transforms, precision);
  };
  EXPECT_EQ(checked_render(ignores_rows, at::kByte, 32, at::kFloat, log), &render_plain);
  EXPECT_THAT(log.warnings, HasSubstr("plain path"));
}

// The draws of one option with all others off.
std::vector<SliceTransform> draws_of(double AugmentOptions::* field, double limit, Flip flip = Flip::none,
                                     Plane plane = Plane::unknown) {
  AugmentOptions options{.rotation = 0, .shift = 0, .scale = 0, .contrast = 0, .flip = flip};
  options.*field = limit;
  std::vector<SliceTransform> draws(500);
  for (uint64_t i = 0; i < draws.size(); ++i)
    draws[i] = draw_transform({.file = {}, .plane = plane}, options, Random{i});
  return draws;
}

template <class Measure>
void expect_range(const std::vector<SliceTransform>& draws, Measure measure, double low, double high) {
  const auto [least, most] = std::ranges::minmax(draws, {}, measure);
  EXPECT_NEAR(std::invoke(measure, least), low, 0.02 * (high - low) + 1e-6);
  EXPECT_NEAR(std::invoke(measure, most), high, 0.02 * (high - low) + 1e-6);
}

TEST(Augment, EachOptionSetsItsOwnRange) {
  const auto degrees = [](const SliceTransform& draw) { return std::atan2(draw.yx, draw.xx) * 180 / M_PI; };
  const auto contrast = [](const SliceTransform& draw) { return draw.scale * 0.226; };
  expect_range(draws_of(&AugmentOptions::rotation, 20), degrees, -20, 20);
  expect_range(draws_of(&AugmentOptions::rotation, 20), &SliceTransform::x0, 0, 0);
  expect_range(draws_of(&AugmentOptions::shift, 0.1), &SliceTransform::y0, -0.2, 0.2);
  expect_range(draws_of(&AugmentOptions::shift, 0.1), degrees, 0, 0);
  expect_range(draws_of(&AugmentOptions::scale, 0.25), &SliceTransform::xx, 1 / 1.25, 1 / 0.75);
  expect_range(draws_of(&AugmentOptions::scale, 0.25), contrast, 1, 1);
  expect_range(draws_of(&AugmentOptions::contrast, 0.3), contrast, 0.7, 1.3);
  const auto mid_grey = [](const SliceTransform& draw) { return (draw.outside + 0.5 * draw.scale) * 0.226 + 0.449; };
  expect_range(draws_of(&AugmentOptions::contrast, 0.3), mid_grey, 0.5, 0.5);
}

TEST(Augment, AnatomicalFlipsFollowThePlane) {
  const auto draws = [](Flip flip, Plane plane) { return draws_of(&AugmentOptions::shift, 0, flip, plane); };
  expect_range(draws(Flip::left_right, Plane::axial), &SliceTransform::xx, -1, 1);
  expect_range(draws(Flip::left_right, Plane::sagittal), &SliceTransform::xx, 1, 1);
  expect_range(draws(Flip::front_back, Plane::sagittal), &SliceTransform::xx, -1, 1);
  expect_range(draws(Flip::front_back, Plane::axial), &SliceTransform::yy, -1, 1);
  expect_range(draws(Flip::head_foot, Plane::coronal), &SliceTransform::yy, -1, 1);
  EXPECT_EQ(mirrored_by(Flip::horizontal, Plane::sagittal), "front and back");
  EXPECT_EQ(mirrored_by(Flip::horizontal, Plane::coronal), "left and right");
  EXPECT_THAT(error_of([] { mirrored_by(Flip::left_right, Plane::unknown); }), HasSubstr("no orientation"));
}

}  // namespace
}  // namespace mri::testing
