#include "models/internal/networks/blend.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace mri {

Blend::Blend(const ModelDescription& description, const BuildOptions& options)
    : Classifier(description, options),
      tuned_weight(register_buffer("tuned_weight", at::zeros({description.score_count()}))) {
  for (const ModelDescription& own : description.tuned) {
    const auto member =
        register_module(fmt::format("tuned{}", tuned.size()), std::make_shared<Classifier>(own, options));
    for (const at::Tensor& parameter : member->parameters()) parameter.set_requires_grad(false);
    member->eval();
    tuned.push_back(member);
  }
}

void Blend::train(bool on) {
  Classifier::train(on);
  for (const std::shared_ptr<Classifier>& member : tuned) member->eval();
}

Classifier::Seen Blend::look_at(const at::Tensor& slices, const at::Tensor& owners, const at::Tensor& gains) const {
  const Seen own = Classifier::look_at(slices, owners, gains);
  std::vector<at::Tensor> features = {own.features};
  for (const std::shared_ptr<Classifier>& member : tuned)
    features.push_back(member->look_at(slices, owners, {}).features);
  return {own.maps, at::cat(features, 1)};
}

at::Tensor Blend::tuned_scores(size_t member, const at::Tensor& features, const Batch& batch) const {
  int64_t first = head_width();
  for (size_t earlier = 0; earlier < member; ++earlier) first += tuned[earlier]->feature_count();
  return tuned[member]->scores_of(features.narrow(1, first, tuned[member]->feature_count()), batch);
}

at::Tensor Blend::scores_of(const at::Tensor& features, const Batch& batch) const {
  at::Tensor scores = Classifier::scores_of(features.narrow(1, 0, head_width()), batch);
  for (size_t member = 0; member < tuned.size(); ++member)
    scores = scores + tuned_scores(member, features, batch) * tuned_weight / std::ssize(tuned);
  return scores;
}

int64_t Blend::feature_count() const {
  int64_t count = head_width();
  for (const std::shared_ptr<Classifier>& member : tuned) count += member->feature_count();
  return count;
}

}  // namespace mri
