// Networks that start from different weights make different mistakes, which their mean partly cancels.

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "base/internal/random.h"
#include "models/src/networks/unet.h"
#include "mri/models/model.h"

namespace mri {
namespace {

class Ensemble : public Model {
 public:
  Ensemble(const ModelDescription& description, const BuildOptions& options) {
    for (uint64_t member = 0; member < static_cast<uint64_t>(description.members); ++member) {
      BuildOptions own = options;
      own.seed = Random{options.seed, member}.bits();
      members_.push_back(register_module(fmt::format("member{}", member), make_cascade(description, own)));
    }
  }

  at::Tensor forward(const Batch& batch) override { return outputs(batch).logits; }

  Outputs outputs(const Batch& batch) override {
    Outputs mean;
    const double share = 1 / static_cast<double>(members_.size());
    for (const std::shared_ptr<Model>& member : members_) {
      member->slices_at_once = slices_at_once;
      Outputs own = member->outputs(batch);
      mean.logits = mean.logits.defined() ? mean.logits.add_(own.logits, share) : own.logits * share;
      if (is_training()) mean.members.push_back(std::move(own));
    }
    mean.mask_logits = {mean.logits};
    return mean;
  }

  [[nodiscard]] int64_t slices_in_view() const override { return members_.front()->slices_in_view(); }

 private:
  std::vector<std::shared_ptr<Model>> members_;
};

}  // namespace

std::shared_ptr<Model> make_ensemble(const ModelDescription& description, const BuildOptions& options) {
  return std::make_shared<Ensemble>(description, options);
}

}  // namespace mri
