#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mri/base/given_options.h"
#include "mri/batching/augment.h"
#include "mri/batching/plan.h"
#include "mri/models/model_options.h"
#include "mri/volumes/manifest.h"
#include "mri/volumes/prepare.h"

namespace mri {

/// tf32 is fp32 whose products a GPU rounds to TensorFloat-32.
enum class Precision { automatic, fp32, bf16, fp16, tf32 };
enum class Storage { automatic, resident, streamed };
enum class Scheduler { cosine, plateau, step, constant };
enum class NormMode { automatic, live, frozen };
/// Which epoch's weights a run predicts with. automatic: the last, or with `patience` the best.
enum class Keep { best, last, automatic };

/// muon: for convolutions, momentum whose directions are all given one length; AdamW for the rest. automatic: muon for
/// a residual U-Net, else adamw.
enum class Optimizer { automatic, adamw, muon };

/// How a classifier's head is fitted. ridge: in closed form on a frozen encoder's features, with its strength chosen
/// within the training exams. blend: such a head, trained networks and any registered candidates, weighed on training
/// exams that are withheld from all.
enum class Head { trained, ridge, blend };

/// Where and how the work runs.
struct RuntimeOptions {
  std::string device = "auto";  ///< auto, cpu, cuda or cuda:N
  Precision precision = Precision::automatic;
  std::optional<int> threads;  ///< default: every core that the process may use, and that others leave free
  int workers = 2;             ///< loader threads; never changes a result
  Storage storage = Storage::automatic;
  std::filesystem::path cache;  ///< as DatasetRequest::cache
  /// Fast paths, which change results only by rounding.
  bool fuse_layers = true;   ///< a convolution's bias, shortcut and ReLU share their passes over memory
  bool fuse_pooling = true;  ///< likewise its bias, max pool and ReLU
  bool round_packs = true;   ///< on a GPU, as LoaderOptions::few_shapes, unless BatchNorm is live
};

struct LearningOptions {
  int epochs = 30;
  std::optional<double> lr = {};          ///< default: by encoder and weights
  std::optional<double> encoder_lr = {};  ///< default: `lr` if that is given, else by encoder and weights
  Scheduler scheduler = Scheduler::cosine;
  double gamma = 0.5;  ///< the factor of `plateau` and `step`
  int lr_step = 3;     ///< epochs between two steps, or without a lower validation loss on a plateau
  double warmup = 0;   ///< epochs over which the rate rises from 0
  double weight_decay = 0.01;
  double clip_norm = 0;  ///< the longest gradient of an update; 0: any
  double ema = 0;        ///< the decay of a moving average of the weights, which is validated and saved; 0: none
  int patience = 0;      ///< stop after this many epochs without a better one; 0: never
  Keep keep = Keep::automatic;
  bool balance_classes = true;
  std::optional<int> accumulate = {};  ///< packs whose gradients one update sums; default: one for each process
  int seed = 0;
  Optimizer optimizer = Optimizer::automatic;
  Head head = Head::trained;
  double layer_decay = 1;                  ///< each block of the encoder has this share of the next one's rate
  std::string ridge_encoder = "resnet18";  ///< the frozen one of Head::blend; "same": the networks', at `weights`
  bool test_flip = false;                  ///< with Head::blend: flip, unless the training exams show that sides matter
};

/// How masks are predicted and measured. What predicting leaves unset is as in the run.
struct MaskOptions {
  /// The classes of which only the largest piece is kept, or "none", which is the default.
  std::vector<std::string> largest_piece = {};
  std::optional<bool> mirror = {};               ///< average with a pass that is flipped as in training
  std::optional<double> surface_tolerance = {};  ///< of surface Dice, in mm; default: 1
};

/// Where an exam is called positive. Each word is a number for all labels, or "label:number" for one. A label that none
/// covers gets the highest sum of sensitivity and specificity.
struct ThresholdOptions {
  std::vector<std::string> threshold = {};    ///< a probability
  std::vector<std::string> sensitivity = {};  ///< to reach on validation exams
  std::vector<std::string> specificity = {};  ///< likewise

  [[nodiscard]] bool empty() const { return threshold.empty() && sensitivity.empty() && specificity.empty(); }
};

struct FitOptions {
  DataOptions data;
  PrepareOptions prepare;
  PlanOptions plan;
  AugmentOptions augment;
  SamplingOptions sampling;
  ModelOptions model;  ///< its freeze_norm is set from `norm`
  LearningOptions learning;
  RuntimeOptions runtime;
  /// The encoder's first weights: a safetensors file, a run folder, a Hugging Face name, "none" for random ones,
  /// "pretrained" for the encoder's usual ones, or "auto" for those where there are any.
  std::string weights = "auto";
  NormMode norm = NormMode::automatic;  ///< automatic: frozen with weights, else live
  /// In predicted masks, connected pieces of fewer voxels are removed. Default: as held-out predictions suggest.
  std::optional<int> min_component = {};
  bool rare_classes = true;  ///< the loss of masks helps small classes, and spares those that are mostly absent
  /// If a step does not fit in memory, lower the slice budget and accumulate, instead of stopping.
  bool shrink_to_fit = false;
  std::optional<double> memory_gb;  ///< default: what is free on the device
  bool cuda_graph = true;
  bool resume = false;             ///< go on with the run in the folder, if there is one
  double checkpoint_minutes = 10;  ///< the longest time between two checkpoints within an epoch
  bool report = true;              ///< write report.html at the end
  ThresholdOptions thresholds = {};
  std::string preset = {};  ///< the one that apply_preset() applied
  /// The options that the user named. Without it, those count as named that differ from their defaults.
  std::optional<GivenOptions> given = {};
  MaskOptions masks = {};
  std::optional<double> minutes = {};  ///< that the preset "auto" plans the whole run to take; default: 30
};

/// Sets the options of "mrnet", "strong" or "quick". "auto" leaves fit() to choose those that are not given.
void apply_preset(const std::string& name, FitOptions& options);

struct PredictOptions {
  DataOptions data;  ///< how to find the data; its labels and series come from the run
  PlanOptions plan;
  RuntimeOptions runtime;
  std::optional<Split> split;              ///< default: every exam
  std::optional<int> min_component;        ///< default: the run's
  EncoderFactory custom_encoder;           ///< for a run that was trained with one
  ThresholdOptions thresholds = {};        ///< default: the run's
  std::optional<GivenOptions> given = {};  ///< as FitOptions::given
  MaskOptions masks = {};
  bool probabilities = false;            ///< write each class's beside the masks
  std::optional<double> memory_gb = {};  ///< for a run with masks; default: what is free on the device
  std::string crop_to = {};              ///< in place of the run's PrepareOptions::crop_to
};

}  // namespace mri
