#include "volumes/src/inspect/contact_sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/internal/files.h"
#include "base/internal/png.h"
#include "mri/base/error.h"

namespace mri {
namespace {

constexpr size_t most_rows = 24;
constexpr size_t tiles_across = 8;
constexpr size_t largest_tile = 128;
constexpr size_t gap = 2;
constexpr uint8_t gap_grey = 64;
// Above the high percentile, which is 1, so that a bright lesion stands out.
constexpr float white = 1.5F;

struct Picture {
  size_t width;
  size_t height;
  std::vector<uint8_t> greys = std::vector(width * height, gap_grey);
};

float value_at(const CachedStack& stack, std::span<const std::byte> voxels, size_t index) {
  int16_t stored = std::to_integer<uint8_t>(voxels[index]);
  if (stack.bytes_per_voxel == 2) std::memcpy(&stored, &voxels[2 * index], sizeof stored);
  return static_cast<float>(stored) * stack.scale + stack.offset;
}

// Each pixel of a tile is the mean of a block of `shrink` by `shrink` voxels.
void draw_row(Picture& picture, size_t top, const CachedStack& stack, size_t shrink) {
  const MappedStack mapped(stack);
  const auto size = static_cast<size_t>(stack.size);
  const size_t tile = size / shrink;
  const size_t tiles = std::min<size_t>(tiles_across, stack.depth);
  for (size_t place = 0; place < tiles; ++place) {
    const size_t slice = (2 * place + 1) * stack.depth / (2 * tiles);
    for (size_t pixel = 0; pixel < tile * tile; ++pixel) {
      const size_t row = pixel / tile;
      const size_t column = pixel % tile;
      float sum = 0;
      for (size_t part = 0; part < shrink * shrink; ++part) {
        sum += value_at(stack, mapped.voxels(),
                        (slice * size + row * shrink + part / shrink) * size + column * shrink + part % shrink);
      }
      const float grey = std::clamp(sum / static_cast<float>(shrink * shrink) / white, 0.0F, 1.0F);
      picture.greys[(top + row) * picture.width + place * (tile + gap) + column] = static_cast<uint8_t>(255 * grey);
    }
  }
}

}  // namespace

std::vector<std::string> write_contact_sheet(const std::filesystem::path& file, const Survey& survey) {
  const std::vector<std::string>& series = survey.roster.series;
  // Whole exams are taken, so that every series shows.
  const size_t exams = std::min(survey.stacks.size(), std::max<size_t>(1, most_rows / series.size()));
  std::vector<const CachedStack*> stacks;
  std::vector<std::string> names;
  for (size_t pick = 0; pick < exams; ++pick) {
    const size_t exam = pick * survey.stacks.size() / exams;
    for (size_t index = 0; index < series.size(); ++index) {
      if (survey.stacks[exam][index].stack.depth == 0) continue;
      stacks.push_back(&survey.stacks[exam][index].stack);
      names.push_back(survey.roster.entries[exam].exam.id + (series.size() > 1 ? " " + series[index] : ""));
    }
  }
  if (stacks.empty())
    throw Error("No stack for the contact sheet could be read. Leave --contact-sheet out to see why.");

  const size_t shrink = (stacks[0]->size + largest_tile - 1) / largest_tile;
  const size_t pitch = stacks[0]->size / shrink + gap;
  Picture picture{tiles_across * pitch - gap, stacks.size() * pitch - gap};
  for (size_t row = 0; row < stacks.size(); ++row) draw_row(picture, row * pitch, *stacks[row], shrink);
  write_file(file, {encode_png(picture.greys, picture.width, picture.height)});
  return names;
}

}  // namespace mri
