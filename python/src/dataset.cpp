// Data sets, their cached stacks, and the plans and random draws that make batches of them.

#include "mri/volumes/dataset.h"

#include <bit>
#include <cstring>

#include "batching/internal/augment.h"
#include "batching/internal/plan_options.h"
#include "mri/base/config.h"
#include "mri/base/error.h"
#include "mri/batching/input_scaling.h"
#include "mri/train/target_kinds.h"
#include "python/src/binding.h"
#include "train/internal/run/layout.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"

namespace mri {
namespace {

// With a model's stored config, only where the data lies is left to say.
Options options_of_dataset(FitOptions& options, bool for_model) {
  Options all =
      describe_layout(options.data) + Options{path_option("cache", options.runtime.cache, "", ""),
                                              integer_option("threads", options.runtime.threads, {1, 4096}, "")};
  if (for_model) return all;
  return all + describe_targets(options.data) + describe_outcomes(options.data, target_choices()) +
         describe(options.prepare) +
         Options{describe_folds(options.data), path_option("slice-labels", options.data.slice_labels, "", "")};
}

nb::dict exam_at(const Dataset& dataset, size_t index) {
  constexpr std::array split_names = {"", "train", "valid", "test"};
  const Exam& exam = dataset.manifest.exams[index];
  std::vector<CachedStack> masks;
  std::vector<std::filesystem::path> mask_files;
  std::vector<bool> annotated(dataset.mask_values.size(), true);
  if (!dataset.stack_masks.empty()) {
    for (const StackMask& mask : dataset.stack_masks[index]) {
      masks.push_back(mask.stack);
      mask_files.push_back(mask.file.empty() ? mask.file : absolute(mask.file));
      for (size_t number = 0; number < annotated.size(); ++number)
        annotated[number] = annotated[number] && mask.annotates(number);
    }
  }
  nb::dict own;
  own["id"] = text_of(exam.id);
  own["patient"] = text_of(exam.patient);
  own["split"] = split_names.at(static_cast<size_t>(exam.split));
  own["fold"] = exam.fold;
  own["labels"] = exam.labels;
  own["values"] = exam.values;
  own["covariates"] = covariate_inputs(dataset.manifest.covariates, exam);
  own["stacks"] = dataset.stacks[index];
  own["masks"] = masks;
  own["mask_files"] = mask_files;
  own["annotated"] = annotated;
  own["slice_labels"] =
      dataset.slice_labels.names.empty() ? std::vector<std::vector<float>>() : dataset.slice_labels.values[index];
  return own;
}

// A model's "valid" is what its run held out, also where the table does not say so. Its `weights` may lie outside a
// run, and then that is worked out again, as for `predict --split`.
Dataset open_for_model(const std::filesystem::path& data, DatasetRequest request, const std::filesystem::path& weights,
                       Log& log) {
  request.purpose = Purpose::predict;
  const std::optional<std::filesystem::path> run = weights.empty() ? std::nullopt : run_around(weights);
  if (!run || !exists(*run / "splits.csv")) {
    if (is_data_set(data)) request.splits = {Split::unassigned, Split::train, Split::valid, Split::test};
    return open_dataset(data, request, log);
  }
  Dataset dataset = open_dataset(data, request, log);
  if (!exams_in(dataset.manifest, Split::valid).empty()) return dataset;
  const Table listed(*run / "splits.csv", "id");
  const std::optional<size_t> id = listed.find("id"), split = listed.find("split");
  std::map<std::string_view, Split> splits;
  for (const CsvRow& row : listed.rows())
    splits[cell_at(row, id)] = parse_split(cell_at(row, split)).value_or(Split::unassigned);
  for (Exam& exam : dataset.manifest.exams) {
    if (exam.split != Split::test && splits.contains(exam.id)) exam.split = splits[exam.id];
  }
  return dataset;
}

nb::dict open_exams(const std::filesystem::path& data, const TypedOptions& typed, const std::string& model_config,
                    const std::filesystem::path& weights, Log& log) {
  FitOptions options;
  const bool for_model = !model_config.empty();
  if (for_model) apply_config(model_config, "the model", describe_model_file(options, target_choices()));
  set_options(options_of_dataset(options, for_model), typed, for_model ? "A model's data set" : "Dataset");
  if (!options.prepare.crop_to.empty()) throw Error("--crop-to works in fit() and predict(), and not in a Dataset.");
  const DatasetRequest request = request_for(options);
  const Dataset dataset = [&] {
    const nb::gil_scoped_release released;
    return for_model ? open_for_model(data, request, weights, log) : open_dataset(data, request, log);
  }();

  const Manifest& manifest = dataset.manifest;
  options.data.series = manifest.series;
  options.prepare = dataset.prepare;
  declare_covariates(manifest.covariates, options.data);
  nb::list exams, value_names;
  for (size_t index = 0; index < manifest.exams.size(); ++index) exams.append(exam_at(dataset, index));
  for (const Outcome& outcome : manifest.outcomes) value_names.extend(nb::cast(outcome.columns));
  nb::dict opened, skipped;
  for (const SkippedExam& exam : dataset.skipped) skipped[text_of(exam.id)] = text_of(exam.reason);
  opened["exams"] = exams;
  opened["skipped"] = skipped;
  opened["series"] = manifest.series;
  opened["label_names"] = manifest.labels;
  opened["value_names"] = value_names;
  opened["slice_label_names"] = dataset.slice_labels.names;
  opened["mask_values"] = dataset.mask_values;
  opened["mask_names"] = dataset.mask_names;
  opened["mask_declaration"] = dataset.mask_declaration;
  opened["unknown_in_masks"] = dataset.unknown_in_masks;
  opened["series_are_channels"] = dataset.series_are_channels;
  opened["preparation"] = preparation_of(options);
  opened["keeps_values"] = options.prepare.intensity.keeps_values();
  return opened;
}

template <class Stored>
nb::object stored_voxels(const CachedStack& stack) {
  std::vector<Stored> voxels;
  {
    const nb::gil_scoped_release released;
    const MappedStack mapped(stack);
    voxels.resize(stack.voxel_count());
    std::memcpy(voxels.data(), mapped.voxels().data(), voxels.size() * sizeof(Stored));
  }
  const auto side = static_cast<size_t>(stack.size);
  return array_of(std::move(voxels), {static_cast<size_t>(stack.depth), side, side});
}

// For pickling, which is how a DataLoader's workers may get their data set.
using StackFields = std::tuple<std::filesystem::path, int, int, int, float, float, int, uint64_t, float, float>;

StackFields fields_of(const CachedStack& stack) {
  const auto& [file, depth, size, bytes, scale, offset, plane, fingerprint, pixel_mm, slice_mm, held] = stack;
  return {file, depth, size, bytes, scale, offset, static_cast<int>(plane), fingerprint, pixel_mm, slice_mm};
}

void restore_stack(CachedStack& stack, const StackFields& fields) {
  const auto& [file, depth, size, bytes, scale, offset, plane, fingerprint, pixel_mm, slice_mm] = fields;
  new (&stack)
      CachedStack{file, depth, size, bytes, scale, offset, static_cast<Plane>(plane), fingerprint, pixel_mm, slice_mm};
}

// The same draw as the program's loader makes for this stack.
std::array<float, slice_transform_floats> transform_of(const CachedStack& stack, const TypedOptions& typed,
                                                       const std::array<uint64_t, 4>& key) {
  AugmentOptions options;
  set_options(describe(options), typed, "Loader");
  const auto [seed, epoch, exam, series] = key;
  return std::bit_cast<std::array<float, slice_transform_floats>>(
      draw_transform(stack, options, {seed, epoch, exam, series}));
}

Plan plan_packs(const std::vector<std::vector<int>>& depths, const TypedOptions& typed, uint64_t seed, int epoch) {
  PlanOptions options;
  set_options(describe(options), typed, "plan");
  std::vector<ExamDepth> exams;
  for (const std::vector<int>& own : depths) {
    std::vector<CachedStack> stacks(own.size());
    for (size_t series = 0; series < own.size(); ++series) stacks[series].depth = own[series];
    exams.push_back(depth_of(stacks));
  }
  return Planner(exams, options).plan(seed, epoch);
}

}  // namespace

std::map<std::string, Option::Value> preparation_of(FitOptions options) {
  std::map<std::string, Option::Value> values = {{"series", options.data.series},
                                                 {"covariates", options.data.covariates},
                                                 {"categories", options.data.categories}};
  for (const Option& option : describe(options.prepare)) values[option.name] = option.get();
  return values;
}

void bind_dataset(nb::module_& module) {
  nb::class_<CachedStack>(module, "Stack")
      .def_ro("depth", &CachedStack::depth)
      .def_ro("size", &CachedStack::size)
      .def_ro("pixel_mm", &CachedStack::pixel_mm)
      .def_ro("slice_mm", &CachedStack::slice_mm)
      .def("read",
           [](const CachedStack& stack) {
             return stack.bytes_per_voxel == 1 ? stored_voxels<uint8_t>(stack) : stored_voxels<int16_t>(stack);
           })
      .def("transform", transform_of)
      .def("__getstate__", fields_of)
      .def("__setstate__", restore_stack);
  module.attr("grey_scaling") = nb::make_tuple(batch_scaling.mean, batch_scaling.deviation);
  module.def("open_dataset", open_exams);
  module.def("plan", plan_packs, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace mri
