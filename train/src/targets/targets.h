#pragma once

// What a run learns: labels, outcomes or masks. Each has its Task, and here all else that is its own.

#include "mri/train/fit.h"
#include "mri/train/segment.h"
#include "train/src/pages/plot.h"
#include "train/src/pages/tables.h"
#include "train/src/statistics/scored_table.h"
#include "train/src/targets/pass_figures.h"

namespace mri {

/// The names of a run's tables of validation exams. Each is null where the run has no such table.
struct TableNames {
  const char* of_exams;  ///< with labels and outcomes
  const char* of_masks;
};

TableNames table_names(const FitOptions& options);

/// Those tables, read.
struct RunTables {
  std::optional<Predictions> exams = {};
  std::optional<Segmentations> masks = {};
};

/// What the targets show in the report. All text is plain.
struct Findings {
  Cells caveats = {};
  Cells lead = {};  ///< each target's result in a sentence
  Json tables = Json::array();
  Json details = Json::array();    ///< tables that are folded away
  Json subgroups = Json::array();  ///< likewise, for the columns of --by
  std::vector<Plot> plots = {};    ///< the first is the main one
  Cells notes = {};                ///< on what the figures mean
  std::string statistics = {};     ///< whole sentences for the methods, which hold for any table
};

/// What a planner must know of the targets.
struct TrainingTraits {
  int most_epochs = 40;               ///< beyond these, a model gains nothing more, or learns its exams by heart
  bool may_take_slabs = false;        ///< some neighbouring slices serve as well as their whole scan
  bool may_average_networks = false;  ///< ModelOptions::members train side by side
  /// If set, steps have so few exams that none can close a gap, and are filled up to one shape with this much filler.
  std::optional<double> most_filler = {};
};

TrainingTraits traits_of(const FitOptions& options);

class Targets {
 public:
  virtual ~Targets() = default;

  /// Says what the data has of them. Throws if that cannot be learned from.
  virtual void introduce(const Dataset& dataset, Log& log) const = 0;
  /// Their main metrics, in the order of Task::names().
  [[nodiscard]] virtual Scores scores(const RunTables& tables) const = 0;
  virtual void report(const RunTables& tables, const std::vector<ModelResult>& models, Findings& findings) const = 0;

  /// For the paragraph of methods: what their losses are called, and whole sentences on what was fitted after training.
  [[nodiscard]] virtual Cells losses(const FitOptions& options) const = 0;
  [[nodiscard]] virtual std::string after_training(const FitOptions& /*options*/, const RunTables& /*tables*/) const {
    return "";
  }
};

const Targets &label_targets(), &outcome_targets(), &mask_targets();

/// Those that a run may have, in the order of its model's outputs.
std::vector<const Targets*> targets_of(const FitOptions& options);
/// Of whichever tables there are, with these `caveats` and their own. `models` may be empty.
Findings findings_of(const RunTables& tables, const std::vector<ModelResult>& models, Cells caveats);

/// The labels and classes that resolved options name.
std::vector<Target> learned_targets(const FitOptions& options);

/// Whether any of `exams` has something to be judged by.
bool is_anything_known(const Dataset& dataset, const std::vector<int>& exams);

}  // namespace mri
