#include "mri/volumes/phantoms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/internal/files.h"
#include "base/internal/random.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "mri/volumes/write.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

// Positions within a slice run from -1 to 1.
double position(int64_t index, int64_t count) {
  return (2 * static_cast<double>(index) + 1) / static_cast<double>(count) - 1;
}

// A bright ellipse on a few adjacent slices.
class Lesion {
 public:
  Lesion(Random& random, int depth)
      : slices_(std::min<int64_t>(depth, 2 + random.below(3))),
        first_(random.below(depth - slices_ + 1)),
        x_(random.uniform(-0.3, 0.3)),
        y_(random.uniform(-0.3, 0.3)),
        angle_(random.uniform(0, std::numbers::pi)) {}

  [[nodiscard]] double at(double x, double y, int64_t slice) const {
    if (slice < first_ || slice >= first_ + slices_) return 0;
    const double along = ((x - x_) * std::cos(angle_) + (y - y_) * std::sin(angle_)) / 0.22;
    const double across = ((y - y_) * std::cos(angle_) - (x - x_) * std::sin(angle_)) / 0.09;
    return 160 * std::exp(-along * along - across * across);
  }

 private:
  int64_t slices_, first_;
  double x_, y_, angle_;
};

// A slow wave of random length and phase, from -1 to 1.
std::vector<double> wave(Random& random, int count) {
  const double frequency = random.uniform(3, 9);
  const double phase = random.uniform(0, 2 * std::numbers::pi);
  std::vector<double> values(count);
  for (int index = 0; index < count; ++index) values[index] = std::sin(frequency * position(index, count) + phase);
  return values;
}

// An ellipsoid of mottled tissue in noise. Both classes make the same draws, so only the lesion tells them apart.
Volume phantom(Random random, bool has_lesion, const PhantomOptions& options) {
  const int size = options.size;
  const int depth = options.min_depth + static_cast<int>(random.below(options.max_depth - options.min_depth + 1));
  const std::array radii{random.uniform(0.75, 0.92), random.uniform(0.75, 0.92), 1.4};
  const std::array waves{wave(random, size), wave(random, size), wave(random, depth), wave(random, size),
                         wave(random, size)};
  const double gain = random.uniform(0.7, 1);
  const Lesion lesion(random, depth);

  std::vector<uint8_t> voxels;
  voxels.reserve(static_cast<size_t>(size) * size * depth);
  for (int slice = 0; slice < depth; ++slice) {
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column < size; ++column) {
        const double x = position(column, size);
        const double y = position(row, size);
        const std::array reach{x / radii[0], y / radii[1], position(slice, depth) / radii[2]};
        const bool inside = reach[0] * reach[0] + reach[1] * reach[1] + reach[2] * reach[2] < 1;
        const double mottle = waves[0][column] * waves[1][row] * waves[2][slice] + waves[3][column] * waves[4][row];
        const double signal =
            (inside ? 85 + 14 * mottle : 0) + (has_lesion ? options.lesion * lesion.at(x, y, slice) : 0);
        voxels.push_back(static_cast<uint8_t>(std::min(gain * signal + random.uniform(0, 12), 255.0)));
      }
    }
  }
  // Columns run to the back, rows to the feet and slices to the right: 1 x 1 x 3 mm.
  const Grid grid{{size, size, depth}, {{{0, 0, 3, 0}, {-1, 0, 0, 0}, {0, -1, 0, 0}}}, true, true, 2};
  return {grid, std::move(voxels), false, {}, {}, {}};
}

// Returns the path, relative to `folder`.
std::string write_scan(const fs::path& folder, const std::string& id, PhantomFormat format, Volume volume) {
  std::string path = fmt::format("scans/{}", id);
  if (format == PhantomFormat::dicom) {
    write_dicom(folder / path, volume,
                {.patient = id, .description = "phantom", .repetition_time = 4000, .echo_time = 100});
  } else if (format == PhantomFormat::nifti) {
    write_nifti(folder / (path += ".nii.gz"), volume);
  } else {
    const auto [columns, rows, slices] = volume.grid.shape;
    volume.grid = {};
    volume.grid.shape = {slices, rows, columns};
    volume.last_axis_fastest = true;
    write_npy(folder / (path += ".npy"), volume);
  }
  return path;
}

}  // namespace

fs::path write_phantoms(const fs::path& folder, const PhantomOptions& options, Log& log) {
  if (options.min_depth < 1 || options.min_depth > options.max_depth) {
    throw Error(
        fmt::format("--min-depth ({}) must be from 1 to --max-depth ({}).", options.min_depth, options.max_depth));
  }
  if (exists(folder) && !(is_directory(folder) && is_empty(folder))) {
    throw Error(fmt::format("{} already exists and is not an empty folder. Name a new one.", folder.string()));
  }
  const auto seed = static_cast<uint64_t>(options.seed);
  std::vector<std::pair<std::string_view, int>> exams;  // split and label
  for (const auto& [split, count] :
       {std::pair("train", options.train), {"valid", options.valid}, {"test", options.test}}) {
    std::vector<int> labels(count);
    std::fill_n(labels.begin(), (2 * count + 2) / 5, 1);
    Random({seed, 0, exams.size()}).shuffle(labels);
    for (const int label : labels) exams.emplace_back(split, label);
  }
  if (exams.empty()) throw Error("--train, --valid and --test are all 0, so there is nothing to write.");
  std::error_code failure;
  create_directories(folder / "scans", failure);
  if (failure) throw Error(fmt::format("Cannot make {}: {}.", folder.string(), failure.message()));

  std::vector<std::string> rows(exams.size());
  run_jobs(exams.size(), 0, {"Writing phantoms", "exams"}, log, [&](size_t index) {
    const auto [split, label] = exams[index];
    const std::string id = fmt::format("{:04}", index);
    const auto format =
        options.format == PhantomFormat::mixed ? static_cast<PhantomFormat>(1 + index % 3) : options.format;
    const std::string path = write_scan(folder, id, format, phantom({seed, 1, index}, label == 1, options));
    rows[index] = fmt::format("{},{},p{},{},{}\n", id, path, id, split, label);
  });
  std::vector<std::string_view> lines{"id,path,patient,split,lesion\n"};
  lines.insert(lines.end(), rows.begin(), rows.end());
  write_file(folder / "manifest.csv", lines);
  if (options.format == PhantomFormat::dicom) {
    // What a clinic would hand over beside its export, for `gather`.
    std::string records = "MRN,split,lesion\n";
    for (size_t index = 0; index < exams.size(); ++index) {
      records += fmt::format("{:04},{},{}\n", index, exams[index].first, exams[index].second);
    }
    write_file(folder / "clinic.csv", {records});
  }
  return folder / "manifest.csv";
}

}  // namespace mri
