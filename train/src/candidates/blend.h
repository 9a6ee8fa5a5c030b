#pragma once

#include "train/src/candidates/context.h"

namespace mri {

/// Weighs the run's candidates, for each score by how well they predict the withheld exams.
class Blender : public Candidate {
 public:
  /// One of `members` for each of the plan's candidates.
  Blender(const RunContext& run, std::vector<std::unique_ptr<Candidate>> members)
      : run_(run), members_(std::move(members)) {}

  Fitted fit(const Fold& fold) override;
  NamedTensors shared_weights() override;
  void clean_up(const Fold& fold) override;

 private:
  Fitted fit_member(size_t member, const Fold& fold);

  const RunContext& run_;
  std::vector<std::unique_ptr<Candidate>> members_;
};

}  // namespace mri
