#pragma once

#include "train/src/candidates/context.h"

namespace mri {

/// A network that is trained in steps. Alone, it writes its fold's files epoch by epoch. In a blend, there is one for
/// each withheld part, in a folder of its own, and their scores are averaged.
class Network : public Candidate {
 public:
  /// `flips_mislead` is asked under LearningOptions::test_flip.
  Network(const RunContext& run, const ModelPlan& plan, std::function<bool(const Fold&)> flips_mislead = {})
      : run_(run), plan_(plan), flips_mislead_(std::move(flips_mislead)) {}

  Fitted fit(const Fold& fold) override;
  void clean_up(const Fold& fold) override;

 private:
  [[nodiscard]] Fitted train(const Dataset& part, const ModelPlan& plan, const std::filesystem::path& run,
                             const Fold& fold) const;
  [[nodiscard]] Flip flip_for(const Fold& fold) const;

  const RunContext& run_;
  const ModelPlan& plan_;
  std::function<bool(const Fold&)> flips_mislead_;
};

}  // namespace mri
