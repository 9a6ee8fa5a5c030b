#pragma once

// Short trainings, and how far two of them may differ.

#include "models/internal/fusion/fusion.h"
#include "tests/gpu/check_list.h"
#include "tests/gpu/rounding.h"
#include "train/src/step/trainer.h"

namespace mri::testing {

constexpr int check_size = 70;  // which every encoder takes

/// Where and how a training is computed.
struct Machine {
  Hardware hardware = {};
  Fusion fusion = {};
  ReversedSums reversed = {};
};

/// A GPU as `fit` sets it up. For a CPU, its rehearsal: the GPU's kernels, filler and graph trial, with sums in another
/// order than those of a Machine made by default, which is the reference.
Machine machine_under_test(at::Device device, at::ScalarType precision);

/// With every part of the update that only some runs have.
FitOptions options_for(const ModelOptions& model, NormMode norm);

struct Trained {
  at::Tensor first_rows;  ///< a classifier's logits in the first step
  double first_loss = 0;
  NamedTensors first_gradients;
  double last_loss = 0;   ///< of the second epoch
  at::Tensor valid_rows;  ///< after it
  at::Tensor change;      ///< of all weights
  bool replayed = false;
};

/// Two epochs. In the second, once cuDNN has tuned, any wait for the device is an error.
Trained train(const Dataset& dataset, const FitOptions& options, const Machine& machine, Log& log,
              const Extensions& extensions = {});

/// Returns the gaps, or throws them if one is too wide for the precision of `actual`.
std::string compare(const Trained& actual, const Trained& expected, at::ScalarType precision);

void check_encoder(CheckList& list, const Dataset& dataset, at::Device device, const std::string& name,
                   const std::vector<at::ScalarType>& precisions);
/// The default segmentation's steps of one shape, and masks beside labels with every artefact.
void check_masks(CheckList& list, const Dataset& masked, const Dataset& with_labels, at::Device device);
/// Shows that compare() catches wrong kernels and graphs.
void check_planted_faults(CheckList& list, const Dataset& dataset, at::Device device);
/// A program's own encoders and losses, some of which cannot be captured.
void check_extensions(CheckList& list, const Dataset& dataset, at::Device device);

}  // namespace mri::testing
