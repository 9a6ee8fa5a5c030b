#include <fmt/format.h>

#include "mri/base/error.h"
#include "mri/train/options.h"

namespace mri {
namespace {

void set_mrnet(FitOptions& options) {
  options.model.encoder = "alexnet";
  options.weights = "pretrained";
  options.prepare.size = 224;
  options.prepare.fit = Fit::crop;
  options.model.spatial_pooling = "mean";
  options.model.pooling = "max";
  options.learning.balance_classes = true;
  options.learning.epochs = 50;
  options.learning.lr = 1e-5;
  options.learning.scheduler = Scheduler::plateau;
  options.learning.gamma = 0.3;
  options.learning.lr_step = 5;
  options.augment.rotation = 25;
  options.augment.shift = 0.11;
  options.augment.scale = 0;
  options.augment.contrast = 0;
  options.augment.flip = Flip::horizontal;
}

void set_strong(FitOptions& options) {
  options.model.adjacent = true;
  options.model.pooling = "exam-attention";
  options.learning.ema = 0.99;
  options.learning.warmup = 1;
  options.learning.clip_norm = 1;
  options.sampling.drop_series = 0.1;
}

void set_quick(FitOptions& options) {
  options.model.freeze_encoder = true;
  options.augment.enabled = false;
  options.prepare.size = 112;
  options.model.spatial_pooling = options.model.pooling = "layout";
  options.learning.head = Head::ridge;
}

}  // namespace

void apply_preset(const std::string& name, FitOptions& options) {
  if (name == "mrnet") {
    set_mrnet(options);
  } else if (name == "strong") {
    set_strong(options);
  } else if (name == "quick") {
    set_quick(options);
  } else if (name == "auto") {
    options.learning.keep = Keep::last;  // The rest depends on the data.
  } else {
    throw Error(fmt::format("There is no preset \"{}\". Use mrnet, strong, quick or auto.", name));
  }
  options.preset = name;
}

}  // namespace mri
