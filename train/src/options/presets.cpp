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
       contrast = 0
       flip = "horizontal")",
    R"(adjacent = true
       pooling = "exam-attention"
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

FitOptions with_released_preset(FitOptions options) {
  static const std::map<std::string, const char*> released = {{"strong", R"(pooling = "attention")"},
                                                              {"quick", R"(spatial-pooling = "mean"
                   pooling = "attention"
                   head = "trained")"}};
  if (!released.contains(options.preset)) return options;
  FitOptions today;
  apply_preset(options.preset, today);
  FitOptions then = today;
  const Options now = all_of(describe(today)), before = all_of(describe(then));
  apply_config(released.at(options.preset), {}, before);
  for (const Option& option : all_of(describe(options))) {
    const Option &usual = option_named(now, option.name), &earlier = option_named(before, option.name);
    if (usual.get() != earlier.get() && option.get() == usual.get() &&
        !(options.given && options.given->as_flags.contains(option.name)))
      copy_value(earlier, option);
  }
  return options;
}

}  // namespace mri
