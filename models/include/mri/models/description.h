#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "mri/base/registry.h"
#include "mri/batching/input_scaling.h"
#include "mri/models/model_options.h"
#include "mri/volumes/manifest.h"

namespace at {
struct Generator;
}

namespace mri {

class Model;

/// Outputs that belong together.
struct OutputGroup {
  int64_t count = 1;
  bool exclusive = false;  ///< they are classes, each given as the log-odds of its softmax share
  /// The head gives one score for them all. Classes are then grades between ordered thresholds on that score, and
  /// other outputs are the score plus an offset each.
  bool share_a_score = false;

  [[nodiscard]] int64_t score_count() const { return share_a_score ? 1 : count; }
};

struct SliceOutput {
  std::string name;
  int64_t adds_to = -1;  ///< the score of the exam's label of that name, which gains its highest slice's; -1: none
};

/// All that decides what a model computes from its weights, which store it whole. Building a model reads nothing else,
/// so a changed default never changes an old model.
struct ModelDescription {
  std::string encoder;                 ///< a registered one, "custom", "unet", or "resunet" for the U-Net's own
  std::vector<int64_t> encoder_sizes;  ///< widths and depths, as that encoder's file reads them
  InputScaling scaling = batch_scaling;
  int64_t channels = 1;
  std::string spatial_pooling = {};
  std::string aggregator = {};
  std::vector<int64_t> aggregator_sizes = {};
  int64_t series = 1;
  std::vector<OutputGroup> outputs = {};
  int64_t covariates = 0;  ///< the width of Batch::covariates
  std::vector<SliceOutput> slice_outputs = {};
  /// Of a residual U-Net, which `outputs` then come beside. The other two are as in ModelOptions.
  int64_t mask_classes = 0;
  std::vector<int> widths = {}, reach = {};
  int64_t members = 1;
  bool normalises_by_stack = false;  ///< and not by BatchNorm
  int64_t measurements = 0;          ///< of its masks, which the OutputLayer sees after the covariates
  /// If there are any, the model is a weighted sum of their scores, and has no encoder or head of its own.
  std::vector<ModelDescription> blended = {};
  bool pools_centre = false;          ///< the spatial pooling "layout" also pools the middle of each slice
  bool fills_missing_series = false;  ///< such a series counts as an average one, and not as zeros
  /// If above 0, the encoder is frozen, so many decoders with `widths` segment its maps, and the head sees their masks.
  int64_t decoders = 0;
  /// For the spatial pooling "focal": the usual width of a pixel, and whether an exam's series show the same slices.
  double pixel_mm = 1;
  bool compares_series = false;
  std::string kind = {};  ///< if not empty, one of model_kinds(), which reads what it likes of the rest
  int64_t cascade = 1;    ///< as in ModelOptions

  [[nodiscard]] int64_t score_count() const {
    int64_t count = 0;
    for (const OutputGroup& group : outputs) count += group.score_count();
    return count;
  }
};

/// What decides only how a model starts and which parts of it learn.
struct BuildOptions {
  uint64_t seed = 0;
  bool freeze_norm = false;
  bool freeze_encoder = false;
  EncoderFactory custom_encoder = {};
  double dropout = 0, drop_path = 0;  ///< as ModelOptions'
};

inline BuildOptions build_options(const ModelOptions& options, uint64_t seed) {
  return {
      seed, options.freeze_norm, options.freeze_encoder, options.custom_encoder, options.dropout, options.drop_path};
}

inline std::vector<OutputGroup> outputs_for(const std::vector<Target>& targets) {
  std::vector<OutputGroup> groups;
  groups.reserve(targets.size());
  for (const Target& target : targets)
    groups.push_back({std::max<int64_t>(1, std::ssize(target.classes)), !target.classes.empty(), target.ordered});
  return groups;
}

/// With today's sizes and scaling, from the registries.
ModelDescription describe_classifier(const ModelOptions& options, int64_t series, std::vector<OutputGroup> outputs);
/// A 2D U-Net. It gives [slices, 1 + classes, size, size] logits for the slices of without_blanks(batch).
ModelDescription describe_unet(const ModelOptions& options, int64_t classes);

/// Makes `model`, which describes any encoder and head, a residual U-Net with masks of `classes`.
ModelDescription with_residual_unet(ModelDescription model, const ModelOptions& options, int64_t classes);
/// Makes `model`, whose poolings are both "layout", one that segments and then measures.
ModelDescription with_mask_decoders(ModelDescription model, int64_t classes);
/// What begins the names of its tensors in a blend.
inline std::string member_prefix(size_t member) { return "member" + std::to_string(member) + "."; }

/// The same model without its covariates and thresholds, so that it gives the bare scores that a blend weighs.
inline ModelDescription as_member_of_blend(ModelDescription model) {
  model.outputs = {{model.score_count()}};
  model.covariates = 0;
  return model;
}

/// Of `members` that were trained for the outputs and covariates of `like`.
inline ModelDescription describe_blend(const ModelDescription& like, const std::vector<ModelDescription>& members) {
  ModelDescription blend{.encoder = {},
                         .encoder_sizes = {},
                         .channels = like.channels,
                         .series = like.series,
                         .outputs = like.outputs,
                         .covariates = like.covariates};
  for (const ModelDescription& member : members) blend.blended.push_back(as_member_of_blend(member));
  return blend;
}

/// The encoder that a description names, and a model's own. Null if it has none from the registry or a program.
std::shared_ptr<Encoder> make_described_encoder(const ModelDescription& description, int64_t channels,
                                                const BuildOptions& options, at::Generator& generator);
Encoder* encoder_in(Model& model);

/// A model that is neither a classifier nor a U-Net.
struct ModelKind {
  std::string name;
  std::shared_ptr<Model> (*make)(const ModelDescription&) = nullptr;
};

Registry<ModelKind>& model_kinds();

/// With random weights.
std::shared_ptr<Model> make_model(const ModelDescription& description, const BuildOptions& options);

}  // namespace mri
