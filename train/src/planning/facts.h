#pragma once

// All that a run's plan depends on. Facts are measured, or invented by a test, and the planner only reads them.

#include <map>

#include "train/src/candidates/candidate_plan.h"
#include "train/src/planning/fingerprint.h"
#include "volumes/internal/layouts/outline.h"

namespace mri {

struct Asked {
  FitOptions options;                           ///< as the user gave them, or as a run that resumes has recorded them
  std::optional<ModelDescription> stored = {};  ///< of a run that resumes, which chooses nothing anew
  bool has_own_loss = false, has_own_augmentation = false;  ///< as in Extensions
};

/// Of several processes, the least that any has.
struct MachineFacts {
  bool is_gpu = false, has_graphs = false;
  int processes = 1;
  double device_bytes = 0, host_bytes = 0;  ///< that are free
};

/// How large that is on which PrepareOptions::crop_to centres the scans.
struct Organ {
  double field;  ///< the side of a square that holds it with a margin, in mm
  bool has_sizes;
};

/// Of a training step, at any size.
struct NetworkCost {
  double pixels_a_second, bytes_a_pixel;
  double weight_bytes;  ///< of what it learns
};

/// Of one candidate's model, on the prepared data.
struct ModelFacts {
  int64_t most_slices = 0;  ///< that a training step has memory for, up to Question::slices
  double weight_bytes = 0;  ///< of what it learns
  int64_t slice_features = 0,
          exam_features = 0;  ///< what is kept of a frozen encoder, in floats, and what its head sees
};

/// In seconds, for the models of all folds together.
struct EpochTime {
  double training = 0, validation = 0;  ///< of one network
  double ridge = 0;                     ///< to fit one ridge head in each fold, with all else that no epoch repeats
  double spent = 0;                     ///< since the run began
};

struct Facts {
  MachineFacts machine;
  /// By a file's path or a Hugging Face name: why those weights cannot be had, or nothing if they can.
  std::map<std::string, std::string> weights = {};
  std::optional<Outline> table = {};
  std::optional<Organ> organ = {};
  std::map<Plane, Fingerprint> scans = {};        ///< by PrepareOptions::slice_plane
  std::map<std::string, NetworkCost> costs = {};  ///< by encoder, with " frozen" after it if it is
  const Dataset* dataset = nullptr;               ///< prepared as planned. Only its description is read.
  std::map<std::string, ModelFacts> models = {};  ///< by candidate, with " on features" after it if it is
  bool has_first_result = false;                  ///< whether a run of a ridge head alone has had its turn
  std::optional<EpochTime> epoch = {};
  std::optional<int64_t> slices_at_once = {};  ///< as Model's, for masks
};

/// A fact that the planner lacks. Measuring may take minutes, so it asks only for what it needs.
struct Question {
  enum class About { weights, table, organ, scans, cost, dataset, model, first_result, epoch, evaluation };
  About about;
  RunPlan subject;          ///< as far as it is decided. For one model, that is its only candidate.
  std::string key = {};     ///< of the answer, where Facts has a map
  int64_t slices = 0;       ///< the most that a step could make use of
  std::string remedy = {};  ///< for weights, as fetch_from_hub() takes it
};

}  // namespace mri
