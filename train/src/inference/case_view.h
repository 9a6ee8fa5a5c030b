#pragma once

// One exam's slices with their masks and heat maps, as the viewer of a page takes them.

#include "mri/models/description.h"
#include "mri/volumes/dataset.h"
#include "train/src/inference/evidence.h"
#include "train/src/pages/tables.h"
#include "volumes/internal/masks/label_map.h"

namespace mri {

class CaseView {
 public:
  /// `dataset` must outlive this.
  CaseView(const Dataset& dataset, int exam);

  void add_heat(const std::string& name, const Evidence& evidence);
  /// On the scan's own grid. Any true mask comes with it.
  void add_mask(int64_t series, const LabelMap& predicted);

  /// To stay within `most_pixels`, slices shrink, and then those furthest from the key slice go.
  [[nodiscard]] Json as_json(int64_t most_pixels) const;

 private:
  struct Layer {
    std::string name, kind;
    std::vector<at::Tensor> by_series;  // [depth, size, size] uint8, or undefined
  };

  void put(const std::string& name, const std::string& kind, size_t series, const at::Tensor& values);
  [[nodiscard]] Json series_as_json(size_t series, int64_t side, double share) const;

  const Dataset& dataset_;
  int exam_;
  std::vector<Layer> layers_;
  std::vector<at::Tensor> interest_;  // by series: how much each slice has to show
};

/// What that model's heat maps are, in whole sentences.
std::string note_on_heat(const ModelDescription& model);

}  // namespace mri
