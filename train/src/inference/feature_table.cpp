#include "train/src/inference/feature_table.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <fstream>
#include <span>

#include "base/internal/files.h"
#include "models/internal/networks/mask_features.h"
#include "train/internal/run/results.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/csv.h"

namespace mri {

void check_feature_table(const ModelDescription& model, const std::filesystem::path& out) {
  check_not_of_a_run(out, "--features");
  if (model.encoder == "unet" || (model.mask_classes > 0 && model.decoders == 0))
    throw Error("--features is not for a U-Net. `measure` gives the features of the masks that it writes.");
  if (std::string first; exists(out) && !(std::getline(std::ifstream(out), first) && first.starts_with("id,") &&
                                          first.find("_feature_0,") != std::string::npos))
    throw Error(fmt::format("{} exists and is not a table of features. Choose another --features.", out.string()));
}

FeatureTable::FeatureTable(const std::vector<SavedModel>& models, const Dataset& dataset, std::filesystem::path out)
    : models_(models), dataset_(dataset), out_(std::move(out)), lines_(1 + dataset.stacks.size()) {}

std::string FeatureTable::header(int64_t folds, int64_t width) const {
  const SavedModel& first = models_.front();
  std::vector<std::string> names;
  if (first.description.decoders > 0) {
    const std::vector<MaskClass> classes =
        one_for_each_value(parse_mask_classes(first.options.data.classes_of_masks()));
    for (const char* measure : mask_measure_names) {
      for (const MaskClass& one : classes) names.push_back(fmt::format("{}_{}", one.label(), measure));
    }
  }
  for (int64_t number = 0; std::ssize(names) < width; ++number) names.push_back(fmt::format("feature_{}", number));
  std::string line = "id";
  for (int64_t fold = 0; fold < folds; ++fold) {
    for (int64_t series = 0; series < first.description.series; ++series) {
      const std::string prefix = folds > 1 ? fmt::format("fold{}_", fold) : "";
      for (const std::string& name : names)
        line += ',' + csv_cell(fmt::format("{}{}_{}", prefix, dataset_.manifest.series[series], name));
    }
  }
  return line + '\n';
}

void FeatureTable::add(const Batch& batch, const std::vector<at::Tensor>& features) {
  at::Tensor all = at::stack(features, 1);
  // Features of encoders that were trained apart have nothing to do with each other.
  if (std::ranges::all_of(models_, &SavedModel::has_first_encoder)) all = all.mean(1, /*keepdim=*/true);
  all = all.masked_fill((batch.depths == 0).view({all.size(0), 1, -1, 1}), NAN).cpu().contiguous();
  if (lines_.front().empty()) lines_.front() = header(all.size(1), all.size(3));
  for (size_t slot = 0; slot < batch.exams.size(); ++slot) {
    std::string& line = lines_[1 + batch.exams[slot]] = csv_cell(dataset_.manifest.exams[batch.exams[slot]].id);
    for (const float value : std::span(all.const_data_ptr<float>() + slot * all.stride(0), all[0].numel()))
      line += std::isnan(value) ? "," : fmt::format(",{:.6g}", value);
    line += '\n';
  }
}

void FeatureTable::finish() const {
  make_folder(out_.parent_path());
  write_file(out_, {lines_.begin(), lines_.end()});
}

}  // namespace mri
