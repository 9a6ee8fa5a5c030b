#include "train/src/step/muon.h"

#include <ATen/ATen.h>

namespace mri {

// Five Newton-Schulz steps, each X <- (a + b A + c A A) X with A = X X'.
at::Tensor orthogonalised(const at::Tensor& matrix) {
  constexpr double a = 3.4445, b = -4.775, c = 2.0315;
  constexpr int steps = 5;
  if (matrix.size(0) > matrix.size(1)) return orthogonalised(matrix.t()).t();
  // A is far smaller than X, so a CPU takes all steps on it alone. A GPU's TF32 would round too much for that.
  const int steps_on_gram = matrix.is_cpu() ? steps : 1;
  at::Tensor result = matrix / (matrix.norm() + 1e-20);
  for (int done = 0; done < steps; done += steps_on_gram) {
    at::Tensor gram = result.mm(result.t()), product;
    for (int step = 1; step <= steps_on_gram; ++step) {
      const at::Tensor factor = at::addmm(gram, gram, gram, b, c);
      factor.diagonal().add_(a);
      product = step == 1 ? factor : factor.mm(product);
      if (step < steps_on_gram) gram = factor.mm(gram).mm(factor);
    }
    result = product.mm(result);
  }
  return result;
}

void muon_update(const std::vector<MuonWeight>& weights, const at::Tensor& rate, double weight_decay,
                 const std::optional<at::Tensor>& divisor, const at::Tensor& skipped) {
  constexpr double momentum = 0.95;
  constexpr double usual_size_of_adams_step = 0.2;
  if (weights.empty()) return;
  const at::Tensor taken = 1 - skipped;
  const at::Tensor share = taken * (1 - momentum), own_rate = taken * rate, kept = 1 - own_rate * weight_decay;
  for (const auto& [parameter, sum, mean] : weights) {
    // That of a skipped update is not finite.
    const at::Tensor gradient = (divisor ? sum / *divisor : sum).nan_to_num(0, 0, 0);
    mean.lerp_(gradient, share);
    const at::Tensor ahead = gradient.lerp_(mean, 1 - share).permute({0, 2, 3, 1});
    const at::Tensor step = orthogonalised(ahead.flatten(1));
    const double length = usual_size_of_adams_step * std::sqrt(std::max(step.size(0), step.size(1)));
    parameter.mul_(kept).addcmul_(step.reshape(ahead.sizes()).permute({0, 3, 1, 2}), own_rate, -length);
  }
}

}  // namespace mri
