#include "models/internal/networks/blend.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace mri {

Blend::Blend(const ModelDescription& description, const BuildOptions& options)
    : weight(register_buffer("weight", at::ones({std::ssize(description.blended), description.score_count()}))),
      bias(register_buffer("bias", at::zeros({description.score_count()}))),
      output_layer_(register_module(OutputLayer::module_name, std::make_shared<OutputLayer>(description))) {
  for (const ModelDescription& own : description.blended)
    members.push_back(register_module(fmt::format("member{}", members.size()), make_model(own, options)));
}

at::Tensor Blend::combine(const std::vector<at::Tensor>& scores, const Batch& batch) const {
  return (*output_layer_)((at::stack(scores) * weight.unsqueeze(1)).sum(0) + bias, batch.covariates);
}

Outputs Blend::outputs_sharing(const Batch& batch, std::any& shared) {
  // A candidate that was dropped after its trial costs no time.
  const at::Tensor counts = weight.any(1).cpu();
  members.front()->gives_features = gives_features;
  const Outputs first = members.front()->outputs_sharing(batch, shared);
  std::vector<at::Tensor> scores = {first.logits};
  for (int64_t member = 1; member < std::ssize(members); ++member)
    scores.push_back(counts[member].item<bool>() ? members[member]->forward(batch) : at::zeros_like(scores.front()));
  return {.logits = combine(scores, batch), .features = first.features};
}

at::Tensor Blend::forward(const Batch& batch) {
  std::any unshared;
  return outputs_sharing(batch, unshared).logits;
}

}  // namespace mri
