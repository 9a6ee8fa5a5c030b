#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mri/base/log.h"
#include "mri/volumes/cache.h"
#include "mri/volumes/manifest.h"
#include "mri/volumes/prepare.h"
#include "mri/volumes/read.h"
#include "mri/volumes/volume.h"

namespace mri {

struct SkippedExam {
  std::string id;
  std::string reason;
};

/// What is known of single slices.
struct SliceLabels {
  std::vector<std::string> names = {};
  /// By exam, then by series: [depth, names] from 0 to 1, with NaN for unknown. Empty for a stack that has none.
  std::vector<std::vector<std::vector<float>>> values = {};
};

/// In a mask: a voxel that was not annotated.
inline constexpr int16_t unknown_voxel = -1;

/// Where one class lies in a prepared mask.
struct ClassExtent {
  std::vector<int> slices = {};
  int64_t voxels = 0;
  bool is_annotated = true;  ///< if not, the mask says nothing of it
};

/// The mask of one stack.
struct StackMask {
  CachedStack stack = {};                 ///< its own values on its stack's grid; depth 0 where there is none
  std::filesystem::path file = {};        ///< as the user gave it
  std::string annotated = {};             ///< its exam's cell in that column
  std::vector<ClassExtent> classes = {};  ///< as Dataset::mask_values
  std::vector<int> known_slices = {};     ///< those with a class, or without any unknown_voxel

  /// By its place in Dataset::mask_values.
  [[nodiscard]] bool annotates(size_t number) const { return number >= classes.size() || classes[number].is_annotated; }
};

/// A class, or a union of classes.
struct MaskRegion {
  std::string name;
  std::vector<int> values;
};

/// Where one stack is found.
struct ScanRef {
  std::filesystem::path path = {};  ///< empty: the exam lacks this series
  Selector selector = {};
};

/// Exams whose stacks are all read, prepared and cached.
struct Dataset {
  Manifest manifest;
  std::vector<std::vector<CachedStack>> stacks;  ///< by exam, then by series
  std::vector<SkippedExam> skipped;              ///< left out under DataOptions::skip_bad
  std::vector<int> mask_values = {};             ///< of the classes, in order; 0 is the background
  std::vector<std::string> mask_names = {};      ///< likewise, each empty where the class has only its value
  /// As DataOptions::classes, a word for each that gives the same classes in other masks, however those number them.
  std::vector<std::string> mask_declaration = {};
  SliceLabels slice_labels = {};
  std::vector<std::vector<StackMask>> stack_masks =
      {};                                     ///< by exam, then by series; empty unless DataOptions::has_masks()
  std::vector<std::string> mask_series = {};  ///< as DataOptions::mask_series
  /// Each exam's stacks all lie on its first one's grid, and a batch has them as the channels of one stack.
  bool series_are_channels = false;
  /// The request's, with what it left to the data settled. Give these to prepare other exams for the same model.
  PrepareOptions prepare = {};
  std::vector<MaskRegion> mask_regions = {};  ///< as DataOptions::regions
  std::vector<double> unknown_in_masks = {};  ///< the values that become unknown_voxel
  /// As DataOptions::select: the rules by which `gather` chose the series, if it wrote the table.
  std::vector<std::string> series_rules = {};
  std::vector<std::vector<ScanRef>> scans = {};  ///< by exam, then by series
  /// By column, each exam's cell as it was typed: of labels and events, and of any age, sex, site, scanner and field.
  std::map<std::string, std::vector<std::string>> cells = {};
  size_t in_other_splits = 0;  ///< the table's exams that DatasetRequest::splits left out
};

enum class Purpose {
  /// Every label asked for must exist. With no split column, a fifth of the patients is held out as `valid`.
  fit,
  /// A label that the data lacks is unknown, and `data` may be one scan or a folder of them. Splits are made
  /// up as for `fit`, but only if some are asked for.
  predict,
};

struct OutcomeReader {
  Outcome outcome;
  /// From a row's cells to as many numbers, with NaN for unknown. The text of an Error follows "exam 0013".
  std::function<std::vector<double>(const std::vector<std::string_view>& cells)> read;
  bool is_time_to_event = false;  ///< its two columns are a time, and whether the event came then
};

struct DatasetRequest {
  DataOptions data;
  PrepareOptions prepare;
  Purpose purpose = Purpose::fit;
  std::vector<Split> splits;    ///< the splits whose scans are needed; empty: all. Other exams are left out.
  std::filesystem::path cache;  ///< empty: mri-train in $XDG_CACHE_HOME or ~/.cache
  int threads = 0;              ///< 0: every core
  std::vector<OutcomeReader> outcomes = {};
  /// By id, the point in the patient on which an exam's slices are centred, as PrepareOptions::crop_to led to.
  std::map<std::string, std::array<double, 3>> centres = {};
  bool reads_masks = true;  ///< if not, every exam is taken to have none
  bool masks_only_centre =
      false;  ///< so that values in DataOptions::unknown are the labels', unless they say otherwise
  bool finds_mask_series = false;  ///< as Purpose::fit always does, where DataOptions::mask_series is empty
  /// By id, the patients with which a stored run split these exams. Where those are the table's own, names and headers
  /// join no others, so that the split stays the run's.
  std::map<std::string, std::string> stored_patients = {};
  bool in_memory = false;  ///< for make_dataset(): the stacks stay in memory, and the cache is not touched
};

/// Reads a manifest or a folder in MRNet's layout, and fills the cache. Throws one Error that lists every bad row.
Dataset open_dataset(const std::filesystem::path& data, const DatasetRequest& request, Log& log);

/// Gives an exam's stack of a series, or nothing if it lacks that series. It is called on several threads at once,
/// and again for the training exams where the preparation is left to them.
using VolumeSource = std::function<std::optional<Volume>(size_t exam, size_t series)>;

/// As open_dataset(), with the same checks, for volumes that come from elsewhere. The manifest's `targets` may be left
/// empty if all labels are binary. Its outcomes must include those of the request.
Dataset make_dataset(Manifest manifest, const VolumeSource& source, const DatasetRequest& request, Log& log);

}  // namespace mri
