// Two folders of masks, from any tool.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/internal/workers.h"
#include "mri/base/error.h"
#include "train/internal/statistics/mask_figures.h"
#include "volumes/internal/dataset/given_masks.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// By their names without an extension.
std::map<std::string, std::filesystem::path> masks_in(const std::filesystem::path& folder) {
  if (!is_directory(folder)) throw Error(fmt::format("{} is not a folder of masks.", folder.string()));
  std::map<std::string, std::filesystem::path> files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path name = name_key(file.extension().string()) == ".gz" ? file.stem() : file.filename();
    if (name.string().starts_with('.') ||
        !find_name({".nii", ".nrrd", ".mha", ".mhd", ".npy"}, name.extension().string()))
      continue;
    if (const auto [earlier, fresh] = files.emplace(name.stem(), file); !fresh)
      throw Error(fmt::format("{} and {} are masks of one name. Keep one.", earlier->second.string(), file.string()));
  }
  if (files.empty()) throw Error(fmt::format("{} holds no NIfTI, NRRD, MetaImage or .npy file.", folder.string()));
  return files;
}

struct MeasuredPair {
  std::map<int, MeasuredClass> classes;  // that either mask has
  bool has_sizes = false;
};

MeasuredPair measure_pair(const std::filesystem::path& predicted_file, const std::filesystem::path& true_file,
                          double tolerance) {
  const std::optional<LabelMap> truth = read_label_map(true_file);
  const LabelMap predicted = read_label_map(predicted_file, truth->grid);
  std::vector<bool> seen(INT16_MAX + 1);
  for (const LabelMap* map : {&predicted, &*truth}) {
    for (const int16_t value : map->values) seen[value] = true;
  }
  if (static_cast<size_t>(std::count(seen.begin() + 1, seen.end(), true)) > most_mask_classes) {
    throw Error(fmt::format("{} and {} hold more than {} values, so one of them is no mask.", predicted_file.string(),
                            true_file.string(), most_mask_classes));
  }
  MeasuredPair pair;
  pair.has_sizes = truth->grid.has_spacing;
  for (int value = 1; value <= INT16_MAX; ++value) {
    if (seen[value]) pair.classes[value] = measure_class(predicted, truth, value, tolerance);
  }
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
                              double tolerance, Log& log) {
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
  run_jobs(pairs.size(), 0, {"Measuring", "masks"}, log, [&](size_t exam) {
    pairs[exam] = measure_pair(ours.at(table.exams[exam].id), theirs.at(table.exams[exam].id), tolerance);
  });
  if (!std::ranges::all_of(pairs, &MeasuredPair::has_sizes)) table.caveats.emplace_back(no_sizes_warning);

  std::set<int> values;
  for (const MeasuredPair& pair : pairs) {
    for (const auto& [value, measured] : pair.classes) values.insert(value);
  }
  if (values.empty()) throw Error("The masks hold nothing but 0.");
  for (const int value : values) table.classes.push_back(std::to_string(value));
  for (auto& [own, has_sizes] : pairs) {
    table.dice.emplace_back();
    table.figures.emplace_back();
    for (const int value : values) {
      const std::optional<double> none = has_sizes ? std::optional(0.0) : std::nullopt;
      const auto& [dice, figures] =
          own.try_emplace(value, std::nullopt, MaskFigures{.ml = none, .true_ml = none}).first->second;
      table.dice.back().push_back(dice);
      table.figures.back().push_back(figures);
    }
  }
  return table;
}

}  // namespace mri
