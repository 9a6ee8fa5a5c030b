#pragma once

#include <set>

#include "mri/train/extensions.h"
#include "train/src/planning/plan.h"
#include "train/src/step/hardware.h"
#include "train/src/targets/pass_figures.h"

namespace mri {

class DataSource {
 public:
  virtual ~DataSource() = default;
  virtual Dataset open(DatasetRequest request, Log& log) = 0;
  virtual Outline outline(const DatasetRequest& /*request*/) { return {}; }
  /// For a request that is centred.
  virtual Organ organ(const DatasetRequest& request, Log& log) = 0;
};

/// Gives the options the device, precision and threads that they leave open, and the file that their --weights name.
Hardware set_up(FitOptions& options, const ProcessGroup& group, Log& log);

/// Measures what plan() asks for, and says what it has chosen, until the plan is whole.
class Planning {
 public:
  /// `options` have been set_up(). A run that resumes passes its `stored` model. The references must outlive this.
  Planning(const FitOptions& options, const std::optional<ModelDescription>& stored, const Extensions& extensions,
           const Hardware& hardware, DataSource& source, Log& log);

  /// As far as the data, which it prepares and introduces. The caller may still change its splits.
  Dataset& open_data();
  /// Those that the data was opened with.
  [[nodiscard]] const FitOptions& options_so_far() const { return opened_with_; }
  /// A run that will take long has a quick one fitted on the way, with the options that the function gets.
  RunPlan finish(const std::function<void(const FitOptions&)>& fit_first_result = {});

 private:
  Planned next();
  void answer(const Question& question);
  std::string fetch_weights(const Question& question);

  Asked asked_;
  const Extensions& extensions_;
  const Hardware& hardware_;
  DataSource& source_;
  Log& log_;
  Stopwatch stopwatch_;
  Facts facts_;
  Dataset probe_, dataset_;
  FitOptions opened_with_;
  bool downloads_fail_ = false;  // once one has, only the cache is tried
  std::set<PlanNote> told_;
};

}  // namespace mri
