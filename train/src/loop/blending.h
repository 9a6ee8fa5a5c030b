#pragma once

// Head::blend. Its networks are trained first, each as a model of its own. The ridge head then takes them in.

#include "train/src/step/trainer.h"

namespace mri {

/// Throws what would help if a blend's ridge head cannot have its encoder's weights.
void fetch_ridge_weights(const FitOptions& blend, Log& log);

/// Of a blend's ridge head alone, from the plan of its networks. A run that resumes passes its `stored` model.
RunPlan plan_of_ridge_head(const Dataset& dataset, const RunPlan& networks,
                           std::optional<ModelDescription> stored = {});

/// Trains to its end the model whose run has that folder, and returns its weights.
using TrainNetwork = std::function<NamedTensors(const Dataset&, const RunPlan&, const std::filesystem::path& run)>;

class Blending {
 public:
  /// `networks` and `log` must outlive this.
  Blending(const Dataset& dataset, const RunPlan& networks, const std::optional<ModelDescription>& stored, Log& log);

  /// Of the whole blend.
  [[nodiscard]] const RunPlan& plan() const { return whole_; }
  /// Those of the ridge head.
  [[nodiscard]] const at::Tensor& features() const { return features_; }

  /// What the blend of one fold starts from. `part` has that fold's splits.
  [[nodiscard]] Start with_networks(const Dataset& part, const std::filesystem::path& run, std::optional<int> fold,
                                    const TrainNetwork& train) const;
  /// Once the fold's own weights hold them. Their metrics stay.
  void remove_networks(const std::filesystem::path& run, std::optional<int> fold) const;

 private:
  const RunPlan& networks_;
  Log& log_;
  RunPlan ridge_, whole_;
  at::Tensor features_;
};

}  // namespace mri
