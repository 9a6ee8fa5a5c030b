#include "mri/volumes/measure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <set>

#include "base/internal/files.h"
#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/masks/label_map.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/csv.h"
#include "volumes/src/masks/numbering.h"
#include "volumes/src/prepare/mask.h"
#include "volumes/src/radiomics/region.h"

namespace mri {
namespace {

constexpr std::string_view first_columns = "id,series,class,morph_volume,";

Region region_of(const LabelMap& mask, int value, const Box& box, const Volume& scan, const std::vector<float>& values,
                 int bins) {
  Region region{{box[1][0] - box[0][0] + 3, box[1][1] - box[0][1] + 3, box[1][2] - box[0][2] + 3}, mask.grid.spacing()};
  const std::array<int64_t, 3> strides = scan.strides(), shape = mask.grid.shape;
  region.levels.resize(region.shape[0] * region.shape[1] * region.shape[2]);
  for (int64_t place = 0; place < std::ssize(region.levels); ++place) {
    std::array<int64_t, 3> at = region.indices_of(place);
    bool is_in_box = true;
    for (size_t axis = 0; axis < 3; ++axis) {
      at[axis] += box[0][axis] - 1;
      is_in_box = is_in_box && at[axis] >= box[0][axis] && at[axis] <= box[1][axis];
    }
    if (!is_in_box || mask.values[at[0] + shape[0] * (at[1] + shape[1] * at[2])] != value) continue;
    region.voxels.push_back(place);
    region.values.push_back(values[at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]]);
  }
  const auto [lowest, highest] = std::ranges::minmax(region.values);
  region.bins = bins;
  for (size_t voxel = 0; voxel < region.voxels.size(); ++voxel) {
    const double bin = highest > lowest ? bins * (region.values[voxel] - lowest) / (highest - lowest) : 0;
    region.levels[region.voxels[voxel]] = std::min(bins, 1 + static_cast<int>(bin));
  }
  return region;
}

// Of the 13 directions, those that do not move along `fixed_axis`.
Measures measures_of(const Region& region, std::optional<int> fixed_axis) {
  const std::array<int64_t, 3> strides = region.strides();
  std::vector<int64_t> steps;
  for (int neighbour = 14; neighbour < 27; ++neighbour) {
    const std::array moves = {neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1};
    if (!fixed_axis || moves[*fixed_axis] == 0)
      steps.push_back(moves[0] * strides[0] + moves[1] * strides[1] + moves[2] * strides[2]);
  }
  Measures all = shape_measures_of(region);
  for (const Measures& more :
       {intensity_measures_of(region), cooccurrence_measures_of(region, steps), run_length_measures_of(region, steps)})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

struct MeasuredExam {
  std::map<size_t, std::map<std::string, std::vector<double>>> by_series = {};  // and then by class
  std::set<MaskClass> classes = {};
  std::vector<std::string> warnings = {};
  MaskNames names = {};
  bool has_thick_slices = false, lacks_sizes = false, has_unknown_voxels = false;
};

MaskClass class_of(int value, const Mask& mask, const std::vector<MaskClass>& given) {
  const std::vector<MaskClass>& named = given.empty() ? mask.segments : given;
  const auto found = std::ranges::find(named, value, &MaskClass::value);
  return found == named.end() ? MaskClass{value} : *found;
}

MeasuredExam measure_exam(const RosterEntry& entry, bool shares_mask, const std::vector<double>& unknown,
                          const MeasureOptions& options, bool files_are_names) {
  const std::vector<MaskClass> given = parse_mask_classes(options.data.classes);
  MeasuredExam exam;
  Mask mask;
  LabelMap map;
  for (size_t series = 0; series < entry.scans.size(); ++series) {
    const size_t owner = shares_mask ? 0 : series;
    if (entry.scans[series].path.empty() || owner >= entry.masks.size() || entry.masks[owner].empty()) continue;
    Volume scan = read_volume(entry.scans[series].path, entry.scans[series].selector);
    if (shares_mask && !map.values.empty()) {
      scan = on_grid(std::move(scan), map.grid);
    } else {
      mask = read_mask(entry.masks[owner], scan.grid, {given, unknown, files_are_names});
      respell_binary(mask, given.empty() ? 1 : sole_value(given));
      map = {scan.grid, mask_on_image(mask, scan.grid)};
      exam.names = {mask.segments, mask.goes_by_name, mask.values, mask.structure_files};
      exam.has_unknown_voxels = exam.has_unknown_voxels || std::ranges::count(map.values, unknown_voxel) > 0;
      std::ranges::copy(mask.labels.warnings, std::back_inserter(exam.warnings));
    }
    std::ranges::copy(scan.warnings, std::back_inserter(exam.warnings));
    const auto [finest, coarsest] = std::ranges::minmax(map.grid.spacing());
    exam.has_thick_slices = exam.has_thick_slices || coarsest > 2 * finest;
    exam.lacks_sizes = exam.lacks_sizes || !map.grid.has_spacing;
    const std::vector<float> values = scan.values();
    auto& by_class = exam.by_series[series];
    for (const int value : mask.values) {
      const std::optional<Box> box = box_around(map, value);
      if (!box || (!given.empty() && std::ranges::count(given, value, &MaskClass::value) == 0)) continue;
      const std::string label = exam.classes.insert(class_of(value, mask, given)).first->label();
      const std::optional<int> axis =
          options.within_slices ? std::optional(map.grid.likely_slice_axis()) : std::nullopt;
      for (const auto& [name, number] : measures_of(region_of(map, value, *box, scan, values, options.bins), axis))
        by_class[label].push_back(exam.has_unknown_voxels && std::string_view(name).starts_with("morph_") ? NAN
                                                                                                          : number);
    }
  }
  return exam;
}

void refuse_or_skip(const Roster& roster, bool skips, Log& log) {
  std::vector<std::string> problems;
  for (const RosterEntry& entry : roster.entries)
    std::ranges::transform(entry.problems, std::back_inserter(problems), &Problem::text);
  if (!problems.empty() && !skips)
    throw Error(fmt::format("{}\nMend these, or go on without them with --skip-bad.", fmt::join(problems, "\n")));
  for (const std::string& problem : problems) log.warn("Skipped: " + problem);
}

void tell_doubts(const Roster& roster, const std::vector<MeasuredExam>& exams, bool within_slices, Log& log) {
  std::set<std::string> told;
  for (size_t exam = 0; exam < exams.size(); ++exam) {
    for (const std::string& warning : exams[exam].warnings) {
      if (told.insert(warning).second) log.warn(fmt::format("exam {}: {}", roster.entries[exam].exam.id, warning));
    }
  }
  if (const auto count = std::ranges::count_if(exams, [](const MeasuredExam& own) { return own.by_series.empty(); }))
    log.note(fmt::format("Exams without a mask, which get no row: {}", count));
  if (std::ranges::any_of(exams, &MeasuredExam::has_unknown_voxels))
    log.warn("Masks with voxels that were not annotated get no measures of size or shape.");
  if (std::ranges::any_of(exams, &MeasuredExam::lacks_sizes))
    log.warn("Some scans give no voxel size, so their lengths are in voxels and not in mm.");
  if (!within_slices && std::ranges::any_of(exams, &MeasuredExam::has_thick_slices))
    log.warn("Some slices are thick, and texture takes the next slice for a neighbour. IBSI advises --within-slices.");
}

std::vector<double> measures_of_absent_class(bool is_known) {
  std::vector<double> values;
  for (const std::string& name : measure_names()) values.push_back(is_known && name.starts_with("morph_vol") ? 0 : NAN);
  return values;
}

}  // namespace

std::vector<OptionGroup> describe(MeasureOptions& options) {
  Options data = {list_option("series", options.data.series, "A,B", "The series to measure; default: all"),
                  list_option("classes", options.data.classes, "A,B", "The values or names to measure; default: all")};
  for (const Option& option : describe_layout(options.data)) {
    if (!std::set<std::string>{"positive", "negative", "by"}.contains(option.name)) data.push_back(option);
  }
  return {{"Measures",
           {integer_option("bins", options.bins, {2, 256}, "Grey levels for texture, over each region's own range"),
            flag_option("within-slices", options.within_slices, "Texture in 4 directions within slices, not in all 13"),
            integer_option("threads", options.threads, {0, 4096}, "Threads that measure; 0: every core")}},
          {"Data", data}};
}

const std::vector<std::string>& measure_names() {
  static const auto names = [] {
    const Volume voxel{{{1, 1, 1}}, std::vector<float>{1}, false, {}, {}, {}};
    std::vector<std::string> all;
    for (const auto& [name, value] : measures_of(region_of({voxel.grid, {1}}, 1, {}, voxel, {1}, 2), {}))
      all.emplace_back(name);
    return all;
  }();
  return names;
}

std::vector<MeasuredRegion> measure(const std::filesystem::path& data, const MeasureOptions& options, Log& log) {
  if (!is_data_set(data))
    throw Error(fmt::format("{} is no table. `measure` needs one with the columns id, path and mask.", data.string()));
  DatasetRequest request{options.data, {}, Purpose::predict, {}, {}};
  request.data.segment = request.finds_mask_series = true;
  request = with_declared_masks(data, request);
  MeasureOptions declared = options;
  declared.data.classes = request.data.classes;
  Roster roster = read_roster(data, request, log);
  std::vector<MeasuredExam> exams(roster.entries.size());
  const auto measure_one = [&](size_t exam, bool files_are_names) {
    RosterEntry& entry = roster.entries[exam];
    try {
      if (entry.problems.empty())
        exams[exam] = measure_exam(entry, has_series_as_channels(roster, request.data), roster.unknown_in_masks,
                                   declared, files_are_names);
    } catch (const Error& error) {
      entry.report(Problem::Kind::scan, fmt::format("cannot be measured. {}", error.what()));
    }
  };
  run_jobs(exams.size(), options.threads, {"Measuring", "exams"}, log, [&](size_t exam) { measure_one(exam, false); });
  std::vector<MaskNames> names;
  std::ranges::transform(exams, std::back_inserter(names), &MeasuredExam::names);
  for (const size_t exam : lone_structures(names)) measure_one(exam, true);
  refuse_or_skip(roster, options.data.skip_bad, log);

  std::set<MaskClass> classes;
  for (const MeasuredExam& exam : exams) classes.insert(exam.classes.begin(), exam.classes.end());
  if (classes.empty())
    throw Error(fmt::format("{} has no mask with {} in it.", data.string(),
                            declared.data.classes.empty() ? "a class" : "any of --classes"));
  tell_doubts(roster, exams, options.within_slices, log);
  std::vector<MeasuredRegion> regions;
  for (size_t exam = 0; exam < exams.size(); ++exam) {
    const RosterEntry& entry = roster.entries[exam];
    std::set<int> annotated;
    try {
      if (!exams[exam].has_unknown_voxels)
        annotated = annotated_values(entry.annotated, {classes.begin(), classes.end()});
    } catch (const Error& error) {
      log.warn(fmt::format("Exam {} {} Its absent classes get no volume.", shown(entry.exam.id), error.what()));
    }
    for (const auto& [series, by_class] : exams[exam].by_series) {
      // Files may number one name differently.
      std::set<std::string> written;
      for (const MaskClass& one : classes) {
        if (const std::string label = one.label(); written.insert(label).second) {
          regions.push_back({entry.exam.id, roster.series[series], label,
                             by_class.contains(label) ? by_class.at(label)
                                                      : measures_of_absent_class(annotated.contains(one.value))});
        }
      }
    }
  }
  return regions;
}

void check_may_write_measures(const std::filesystem::path& file) {
  if (std::string first;
      exists(file) && !(std::getline(std::ifstream(file), first) && first.starts_with(first_columns)))
    throw Error(fmt::format("{} exists and is not a table of measures. Choose another --out.", file.string()));
}

void write_measures(const std::filesystem::path& file, const std::vector<MeasuredRegion>& regions) {
  check_may_write_measures(file);
  std::string table = fmt::format("id,series,class,{}\n", fmt::join(measure_names(), ","));
  for (const MeasuredRegion& region : regions) {
    table += fmt::format("{},{},{}", csv_cell(region.exam), csv_cell(region.series), csv_cell(region.mask_class));
    for (const double value : region.values) table += std::isfinite(value) ? fmt::format(",{:.7g}", value + 0.0) : ",";
    table += '\n';
  }
  make_folder(file.parent_path());
  write_file(file, {table});
}

}  // namespace mri
