#include "volumes/internal/dataset/mask_pairs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/src/masks/numbering.h"
#include "volumes/src/prepare/mask.h"

namespace mri {
namespace {

Point in_patient(const Grid& grid, const Point& index) {
  Point point{};
  for (size_t axis = 0; axis < 3; ++axis) {
    const std::array<double, 4>& row = grid.affine[axis];
    point[axis] = row[0] * index[0] + row[1] * index[1] + row[2] * index[2] + row[3];
  }
  return point;
}

// By whole voxels.
Grid extended_to_hold(Grid grid, const Grid& other) {
  Point first{}, last{};
  for (size_t axis = 0; axis < 3; ++axis) last[axis] = static_cast<double>(grid.shape[axis] - 1);
  for (int corner = 0; corner < 8; ++corner) {
    Point index{};
    for (size_t axis = 0; axis < 3; ++axis)
      index[axis] = static_cast<double>(((corner >> axis) & 1) * (other.shape[axis] - 1));
    index = index_of(grid, in_patient(other, index));
    for (size_t axis = 0; axis < 3; ++axis) {
      first[axis] = std::min(first[axis], std::round(index[axis]));
      last[axis] = std::max(last[axis], std::round(index[axis]));
    }
  }
  if (!((last[0] - first[0] + 1) * (last[1] - first[1] + 1) * (last[2] - first[2] + 1) <= max_prepared_voxels))
    throw Error("It lies far from the true mask. Check that both have kept their headers.");
  const Point origin = in_patient(grid, first);
  for (size_t axis = 0; axis < 3; ++axis) {
    grid.affine[axis][3] = origin[axis];
    grid.shape[axis] = std::llround(last[axis] - first[axis]) + 1;
  }
  return grid;
}

MaskPair on_one_grid(Mask predicted, Mask truth) {
  Grid grid = truth.labels.grid;
  const Grid& other = predicted.labels.grid;
  // A true mask that is cropped to its box, as 3D Slicer's are, must not hide what was predicted outside it. Two plain
  // files of one shape are meant to share their voxels, and are refused if they do not.
  const bool may_be_cropped =
      !std::ranges::is_permutation(grid.shape, other.shape) || (!predicted.segments.empty() && !truth.segments.empty());
  if (may_be_cropped && grid.has_orientation && other.has_orientation) {
    grid = extended_to_hold(grid, other);
    predicted.is_box = truth.is_box = true;
  }
  MaskPair pair{{grid, mask_on_image(predicted, grid)},
                {grid, mask_on_image(truth, grid)},
                {truth.values.begin(), truth.values.end()}};
  pair.values.insert(predicted.values.begin(), predicted.values.end());
  if (pair.values.size() > most_mask_classes)
    throw Error(fmt::format("It and the true mask hold more than {} values, so one is no mask.", most_mask_classes));
  return pair;
}

auto naming_the_mask(const std::filesystem::path& file, const auto& work) try {
  return work();
} catch (const Error& error) {
  throw Error(fmt::format("Cannot use the mask {}. {}", file.string(), error.what()));
}

std::set<int> values_of(const std::vector<MaskNames>& masks) {
  std::set<int> values;
  for (const MaskNames& mask : masks) values.insert(mask.values.begin(), mask.values.end());
  return values;
}

// What the files of both folders say of their values.
struct PairedNames {
  std::vector<MaskNames> predicted, truth;
  std::vector<std::string> warnings;  // by pair: one about its segments, or none

  [[nodiscard]] std::vector<MaskNames> all() const {
    std::vector<MaskNames> both = predicted;
    both.insert(both.end(), truth.begin(), truth.end());
    return both;
  }
};

PairedNames visit_pairs(const std::vector<MaskPairFiles>& files, const MaskReading& reading, int binary_value, Log& log,
                        const std::function<void(size_t, MaskPair)>& visit) {
  PairedNames names{std::vector<MaskNames>(files.size()), std::vector<MaskNames>(files.size()),
                    std::vector<std::string>(files.size())};
  run_jobs(files.size(), 0, {"Measuring", "masks"}, log, [&](size_t pair) {
    const auto read = [&](const std::filesystem::path& file, MaskNames& own, const MaskReading& how) {
      Mask mask = naming_the_mask(file, [&] { return read_mask(file, {}, how); });
      respell_binary(mask, binary_value);
      own = {mask.segments, mask.goes_by_name, mask.values};
      if (!mask.segments.empty() && !mask.labels.warnings.empty())
        names.warnings[pair] = fmt::format("{}: {}", file.string(), fmt::join(mask.labels.warnings, " "));
      return mask;
    };
    Mask truth = read(files[pair].truth, names.truth[pair], reading);
    Mask predicted = read(files[pair].predicted, names.predicted[pair], {reading.classes});
    visit(pair,
          naming_the_mask(files[pair].predicted, [&] { return on_one_grid(std::move(predicted), std::move(truth)); }));
  });
  return names;
}

void require_a_shared_class(const PairedNames& names, const std::vector<MaskClass>& classes) {
  const std::set<int> predicted = values_of(names.predicted), truth = values_of(names.truth);
  if (predicted.empty() || truth.empty()) return;
  if (std::ranges::any_of(predicted, [&](int value) { return truth.contains(value); })) return;
  std::vector<std::string> ours, theirs;
  for (const MaskClass& one : classes) (predicted.contains(one.value) ? ours : theirs).push_back(one.label());
  throw Error(
      fmt::format("The folders share no class: the predicted masks hold {}, and the true ones {}. Give them the same "
                  "values or names, join names as in --classes 'tumour|Segment_1', or list all in --classes.",
                  fmt::join(ours, ", "), fmt::join(theirs, ", ")));
}

}  // namespace

std::vector<MaskClass> read_mask_pairs(const std::vector<MaskPairFiles>& files, const std::vector<MaskClass>& given,
                                       const std::vector<double>& unknown, Log& log,
                                       const std::function<void(size_t, MaskPair)>& visit) {
  PairedNames names = visit_pairs(files, {given, unknown}, 0, log, visit);
  const std::vector<MaskClass> renumbered = agree_on_numbers(names.all(), given, Purpose::fit, log);
  const std::vector<MaskClass>& agreed = renumbered.empty() ? given : renumbered;
  const int binary_value = agree_on_binary_value(names.all(), agreed, "--classes");
  const bool respells = std::ranges::any_of(
      names.all(), [&](const MaskNames& mask) { return is_other_binary(mask.values, mask.segments, binary_value); });
  if (respells) log.note(fmt::format("The masks are binary, and {} is read as {}.", 256 - binary_value, binary_value));
  if (respells || !renumbered.empty()) names = visit_pairs(files, {agreed, unknown}, binary_value, log, visit);

  std::erase(names.warnings, "");
  if (const size_t count = names.warnings.size(); count > 0)
    log.warn(names.warnings.front() + (count > 1 ? fmt::format(" {} more pairs have such a warning.", count - 1) : ""));

  const std::set<int> values = values_of(names.all());
  if (values.empty()) throw Error("The masks hold nothing but 0.");
  // The truth alone names them, so that two tools' results against it can be compared.
  std::vector<MaskClass> classes = agreed.empty() ? classes_called(values, names.truth) : one_for_each_value(agreed);
  if (given.empty()) require_a_shared_class(names, classes);
  return classes;
}

}  // namespace mri
