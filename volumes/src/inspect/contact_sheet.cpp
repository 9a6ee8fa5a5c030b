#include "volumes/src/inspect/contact_sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/internal/files.h"
#include "base/internal/png.h"
#include "mri/base/error.h"
#include "volumes/internal/scans/results.h"
#include "volumes/src/inspect/lettering.h"

namespace mri {
namespace {

constexpr size_t most_rows = 24;
constexpr size_t tiles_across = 8;
constexpr size_t largest_tile = 128;
constexpr size_t gap = 2;
constexpr uint8_t gap_grey = 64;
// Above the high percentile, which is 1, so that a bright lesion stands out.
constexpr float white = 1.5F;
constexpr size_t most_letters = 40;

using Colour = std::array<uint8_t, 3>;

struct Picture {
  size_t width;
  size_t height;
  std::vector<uint8_t> bytes = std::vector(3 * width * height, gap_grey);

  void set(size_t column, size_t row, const Colour& colour) {
    std::ranges::copy(colour, &bytes[3 * (row * width + column)]);
  }
};

// Evenly over the stack, or over the slices that have a class.
std::vector<size_t> slices_to_show(const CachedStack& stack, const CachedStack& mask) {
  std::vector<size_t> all;
  const MappedStack mapped(mask);
  const int64_t pixels = int64_t{mask.size} * mask.size;
  for (int64_t voxel = 0; voxel < mask.voxel_count(); ++voxel) {
    if (mapped.stored(voxel) > 0 && (all.empty() || std::cmp_not_equal(all.back(), voxel / pixels)))
      all.push_back(voxel / pixels);
  }
  if (all.empty() || std::cmp_less_equal(stack.depth, tiles_across)) {
    all.resize(stack.depth);
    std::iota(all.begin(), all.end(), 0);
  }
  std::vector<size_t> shown(std::min(tiles_across, all.size()));
  for (size_t place = 0; place < shown.size(); ++place)
    shown[place] = all[(2 * place + 1) * all.size() / (2 * shown.size())];
  return shown;
}

// Each pixel of a tile is the mean of a block of `shrink` by `shrink` voxels. A mask is drawn as its outline.
void draw_row(Picture& picture, size_t top, const CachedStack& stack, const CachedStack& mask, size_t shrink) {
  const MappedStack greys(stack), classes(mask);
  const auto size = static_cast<size_t>(stack.size);
  const size_t tile = size / shrink;
  size_t left = 0;
  for (const size_t slice : slices_to_show(stack, mask)) {
    const auto voxel_at = [&](size_t column, size_t row, size_t part) {
      return static_cast<int64_t>((slice * size + row * shrink + part / shrink) * size + column * shrink +
                                  part % shrink);
    };
    const auto class_at = [&](size_t column, size_t row) {
      int value = 0;
      for (size_t part = 0; part < shrink * shrink && mask.depth > 0 && std::max(column, row) < tile; ++part)
        value = std::max(value, classes.stored(voxel_at(column, row, part)));
      return value;
    };
    for (size_t pixel = 0; pixel < tile * tile; ++pixel) {
      const size_t row = pixel / tile, column = pixel % tile;
      float sum = 0;
      for (size_t part = 0; part < shrink * shrink; ++part)
        sum += static_cast<float>(greys.stored(voxel_at(column, row, part))) * stack.scale + stack.offset;
      const auto grey =
          static_cast<uint8_t>(255 * std::clamp(sum / static_cast<float>(shrink * shrink) / white, 0.0F, 1.0F));
      const int value = class_at(column, row);
      const bool is_outline = value > 0 && (class_at(column - 1, row) != value || class_at(column + 1, row) != value ||
                                            class_at(column, row - 1) != value || class_at(column, row + 1) != value);
      picture.set(left + column, top + row,
                  is_outline ? class_colours.at((value - 1) % class_colours.size()) : Colour{grey, grey, grey});
    }
    left += tile + gap;
  }
}

void draw_name(Picture& picture, size_t left, size_t top, std::string_view name, size_t scale) {
  for (size_t column = 0; column < name.size() * letter_width * scale; ++column) {
    for (size_t row = 0; row < letter_height * scale; ++row) {
      if (is_inked(name[column / scale / letter_width], column / scale % letter_width, row / scale))
        picture.set(left + column, top + row, {255, 255, 255});
    }
  }
}

}  // namespace

std::vector<std::string> write_contact_sheet(const std::filesystem::path& file, const Survey& survey) {
  const std::vector<std::string>& series = survey.roster.series;
  // Whole exams are taken, so that every series shows.
  const size_t exams = std::min(survey.stacks.size(), std::max<size_t>(1, most_rows / series.size()));
  std::vector<const CachedStack*> stacks;
  std::vector<CachedStack> masks;
  std::vector<std::string> names;
  for (size_t pick = 0; pick < exams; ++pick) {
    const size_t exam = pick * survey.stacks.size() / exams;
    for (size_t index = 0; index < series.size(); ++index) {
      if (survey.stacks[exam][index].stack.depth == 0) continue;
      stacks.push_back(&survey.stacks[exam][index].stack);
      masks.push_back(survey.masks.empty() ? CachedStack()
                                           : survey.masks[exam][survey.roster.mask_series.empty() ? 0 : index].stack);
      names.push_back(survey.roster.entries[exam].exam.id + (series.size() > 1 ? " " + series[index] : ""));
    }
  }
  if (stacks.empty())
    throw Error("No stack for the contact sheet could be read. Leave --contact-sheet out to see why.");

  const size_t shrink = (stacks[0]->size + largest_tile - 1) / largest_tile;
  const size_t pitch = stacks[0]->size / shrink + gap;
  const size_t scale = pitch >= 64 ? 2 : 1,
               letters = std::min(most_letters, std::ranges::max(names, {}, &std::string::size).size());
  Picture picture{tiles_across * pitch + letters * letter_width * scale, stacks.size() * pitch - gap};
  for (size_t row = 0; row < stacks.size(); ++row) {
    draw_row(picture, row * pitch, *stacks[row], masks[row], shrink);
    // Long ids mostly differ at their end.
    const std::string_view name = std::string_view(names[row]).substr(std::max(names[row].size(), letters) - letters);
    draw_name(picture, tiles_across * pitch, row * pitch + (pitch - gap - letter_height * scale) / 2, name, scale);
  }
  write_file(file, {encode_png(picture.bytes, picture.width, picture.height)});
  return names;
}

}  // namespace mri
