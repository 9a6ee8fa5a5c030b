// Two folders of masks, from any tool.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "mri/base/error.h"
#include "train/internal/statistics/mask_figures.h"
#include "volumes/internal/dataset/mask_pairs.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// By their names without an extension, of which 3D Slicer's .seg is a part.
std::map<std::string, std::filesystem::path> masks_in(const std::filesystem::path& folder) {
  if (!is_directory(folder)) throw Error(fmt::format("{} is not a folder of masks.", folder.string()));
  std::map<std::string, std::filesystem::path> files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path name = name_key(file.extension().string()) == ".gz" ? file.stem() : file.filename();
    if (name.string().starts_with('.') ||
        !find_name({".nii", ".nrrd", ".mha", ".mhd", ".mgz", ".npy"}, name.extension().string()))
      continue;
    const std::filesystem::path stem = name.stem();
    const bool is_seg = name_key(stem.extension().string()) == ".seg";
    if (const auto [earlier, fresh] = files.emplace(is_seg ? stem.stem() : stem, file); !fresh)
      throw Error(fmt::format("{} and {} are masks of one name. Keep one.", earlier->second.string(), file.string()));
  }
  if (files.empty()) throw Error(fmt::format("{} holds no NIfTI, NRRD, MetaImage or .npy file.", folder.string()));
  return files;
}

struct MeasuredPair {
  std::map<int, MeasuredClass> classes;  // that either mask has
  bool has_sizes = false, is_whole = false;
};

MeasuredPair measure_pair(MaskPair masks, double tolerance) {
  MeasuredPair pair;
  pair.is_whole = std::ranges::count(masks.truth.values, unknown_voxel) == 0;
  pair.has_sizes = masks.truth.grid.has_spacing;
  const std::optional<LabelMap> truth = std::move(masks.truth);
  for (const int value : masks.values) pair.classes[value] = measure_class(masks.predicted, truth, value, tolerance);
  return pair;
}

std::string names_left_out(const auto& files, const auto& others, const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& [name, file] : files) {
    if (!others.contains(name)) names.push_back(shown(name));
  }
  if (names.empty()) return "";
  return fmt::format("Left out, since only {} has them ({}): {}{}", folder.string(), names.size(),
                     fmt::join(names | std::views::take(10), ", "), names.size() > 10 ? ", and more" : "");
}

}  // namespace

Segmentations measure_folders(const std::filesystem::path& predicted, const std::filesystem::path& truth,
                              double tolerance, Log& log, const std::vector<std::string>& classes,
                              const std::vector<std::string>& regions, const std::vector<std::string>& unknown) {
  const auto ours = masks_in(predicted), theirs = masks_in(truth);
  Segmentations table;
  for (const auto& [name, file] : ours) {
    if (theirs.contains(name)) table.exams.push_back({name, name, Split::unassigned, {}});
  }
  if (table.exams.empty()) {
    throw Error(fmt::format("The folders share no name. One begins with {}, and the other with {}.",
                            shown(ours.begin()->first), shown(theirs.begin()->first)));
  }
  table.caveats = {names_left_out(ours, theirs, predicted), names_left_out(theirs, ours, truth)};
  std::erase(table.caveats, "");

  std::vector<MeasuredPair> pairs(table.exams.size());
  std::vector<MaskPairFiles> files;
  files.reserve(pairs.size());
  for (const Exam& exam : table.exams) files.push_back({ours.at(exam.id), theirs.at(exam.id)});
  std::vector<double> unknown_values;
  for (const std::string& word : unknown) {
    if (!parse_number(word)) throw Error(fmt::format("For masks, --unknown takes numbers, not {}.", shown(word)));
    unknown_values.push_back(*parse_number(word));
  }
  const auto read_all = [&](Log& told, const std::function<void(size_t, MaskPair)>& visit) {
    return read_mask_pairs(files, parse_mask_classes(classes), unknown_values, told, visit);
  };
  const std::vector<MaskClass> found =
      read_all(log, [&](size_t exam, MaskPair masks) { pairs[exam] = measure_pair(std::move(masks), tolerance); });
  if (!std::ranges::all_of(pairs, &MeasuredPair::has_sizes)) table.caveats.emplace_back(no_sizes_warning);

  for (const MaskClass& one : found) table.classes.push_back(one.label());
  for (auto& [own, has_sizes, is_whole] : pairs) {
    table.dice.emplace_back();
    table.figures.emplace_back();
    for (const MaskClass& one : found) {
      const std::optional<double> none = has_sizes ? std::optional(0.0) : std::nullopt;
      const MaskFigures absent =
          is_whole ? MaskFigures{.ml = none, .true_ml = none, .lesions = 0, .true_lesions = 0, .found_lesions = 0}
                   : MaskFigures{.ml = none, .lesions = 0};
      const auto& [dice, figures] = own.try_emplace(one.value, std::nullopt, absent).first->second;
      table.dice.back().push_back(dice);
      table.figures.back().push_back(figures);
    }
  }
  if (regions.empty()) return table;
  // Their classes are known only once all masks have been read.
  const std::vector<MaskRegion> unions = parse_regions(regions, found);
  std::ranges::transform(unions, std::back_inserter(table.classes), &MaskRegion::name);
  Log quiet;
  read_all(quiet, [&](size_t exam, MaskPair masks) {
    const std::optional<LabelMap> true_map = std::move(masks.truth);
    table.dice[exam].resize(table.classes.size());
    table.figures[exam].resize(table.classes.size());
    for (size_t place = 0; place < unions.size(); ++place)
      std::tie(table.dice[exam][found.size() + place], table.figures[exam][found.size() + place]) =
          measure_region(masks.predicted, true_map, unions[place].values, tolerance);
  });
  return table;
}

}  // namespace mri
