#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/internal/config.h"
#include "mri/base/error.h"
#include "train/internal/options/options.h"

namespace mri {
namespace {

// In the order of preset_names.
constexpr std::array<const char*, 4> presets = {
    R"(encoder = "alexnet"
       weights = "pretrained"
       size = 224
       fit = "crop"
       spatial-pooling = "mean"
       pooling = "max"
       balance-classes = true
       epochs = 50
       lr = 1e-5
       lr-scheduler = "plateau"
       gamma = 0.3
       lr-step = 5
       rotation = 25
       shift = 0.11
       scale = 0
       contrast = 0)",
    R"(adjacent = true
       pooling = "attention"
       ema = 0.99
       warmup = 1
       clip-norm = 1
       drop-series = 0.1)",
    R"(freeze-encoder = true
       augment = false
       size = 112
       spatial-pooling = "layout"
       pooling = "layout"
       head = "ridge")",
    // The rest depends on the data.
    R"(keep = "last")",
};

}  // namespace

void apply_preset(const std::string& name, FitOptions& options) {
  const size_t index = std::ranges::find(preset_names, name) - preset_names.begin();
  if (index == presets.size())
    throw Error(fmt::format("There is no preset \"{}\". Use mrnet, strong, quick or auto.", name));
  apply_config(presets.at(index), {}, all_of(describe(options)));
  options.preset = name;
}

}  // namespace mri
