#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "mri/batching/augment.h"
#include "mri/batching/plan.h"
#include "mri/models/model_options.h"
#include "mri/volumes/manifest.h"
#include "mri/volumes/prepare.h"

namespace mri {

enum class Precision { automatic, fp32, bf16, fp16 };
enum class Storage { automatic, resident, streamed };
enum class Scheduler { cosine, plateau, step, constant };
enum class NormMode { automatic, live, frozen };

/// Where and how the work runs.
struct RuntimeOptions {
  std::string device = "auto";  ///< auto, cpu, cuda or cuda:N
  Precision precision = Precision::automatic;
  std::optional<int> threads;  ///< default: every core that the process may use
  int workers = 2;             ///< loader threads; never changes a result
  Storage storage = Storage::automatic;
  std::filesystem::path cache;  ///< as DatasetRequest::cache
};

struct LearningOptions {
  int epochs = 30;
  std::optional<double> lr;  ///< default: by encoder, and lower with `weights`
  Scheduler scheduler = Scheduler::cosine;
  double gamma = 0.5;  ///< the factor of `plateau` and `step`
  int lr_step = 3;     ///< epochs between two steps, or without a lower validation loss on a plateau
  double weight_decay = 0.01;
  int patience = 0;  ///< stop after this many epochs without a better one; 0: never
  bool balance_classes = true;
  int accumulate = 1;  ///< packs whose gradients one update sums
  int seed = 0;
};

struct FitOptions {
  DataOptions data;
  PrepareOptions prepare;
  PlanOptions plan;
  AugmentOptions augment;
  ModelOptions model;  ///< its freeze_norm is set from `norm`
  LearningOptions learning;
  RuntimeOptions runtime;
  std::filesystem::path weights;        ///< the encoder's first weights; empty: random
  NormMode norm = NormMode::automatic;  ///< automatic: frozen with `weights`, else live
  /// If a step does not fit in memory, lower the slice budget and accumulate, instead of stopping.
  bool shrink_to_fit = false;
  std::optional<double> memory_gb;  ///< default: what is free on the device
  bool cuda_graph = true;
};

struct PredictOptions {
  DataOptions data;  ///< how to find the data; its labels and series come from the run
  PlanOptions plan;
  RuntimeOptions runtime;
  std::optional<Split> split;  ///< default: every exam
};

}  // namespace mri
