#include "train/src/inference/confidence.h"

#include <ATen/ATen.h>

#include <nlohmann/json.hpp>

#include "train/src/targets/masks_task.h"

namespace mri {

double confidence_of(const at::Tensor& shares, const SavedModel& model) {
  const int64_t classes = shares.size(1) - 1;
  at::Tensor both = at::zeros({classes}, shares.options()), sizes = both.clone(), peak = both.clone();
  for (const at::Tensor& piece : shares.split(slices_to_handle(shares))) {
    const at::Tensor own = piece.slice(1, 1), chosen = own == piece.amax(1, /*keepdim=*/true);
    both += (own * chosen).sum({0, 2, 3});
    sizes += (own + chosen).sum({0, 2, 3});
    peak = peak.maximum(own.amax({0, 2, 3}));
  }
  const at::Tensor found = at::stack({both, sizes, peak}).cpu();
  const auto figures = found.accessor<float, 2>();
  const auto stored = model.metadata.find(may_be_absent_key);
  const nlohmann::json may_be_absent =
      nlohmann::json::parse(stored == model.metadata.end() ? "" : stored->second, nullptr, false);
  double sum = 0;
  for (int64_t number = 0; number < classes; ++number) {
    if (figures[0][number] > 0) {
      sum += 2 * figures[0][number] / figures[1][number];
    } else if (!may_be_absent.is_array() || std::ssize(may_be_absent) != classes || may_be_absent[number] == true) {
      // To find nothing is a failure if every training mask has the class, however sure the model is.
      sum += 1 - 2 * figures[2][number];
    }
  }
  return std::clamp(sum / static_cast<double>(classes), 0.0, 1.0);
}

}  // namespace mri
