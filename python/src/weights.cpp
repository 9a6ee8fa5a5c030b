// What a weight file means, for every version of it. Its tensors are read in Python.

#include "base/internal/hash.h"
#include "batching/internal/augment.h"
#include "python/src/binding.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "train/internal/statistics/target_kinds.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

nb::dict describe_stored_model(const std::map<std::string, std::string>& metadata, const std::filesystem::path& file) {
  auto [options, model] = read_model_metadata(metadata, file);
  nb::list outcomes;
  for (const Outcome& outcome : outcomes_in(options.data))
    outcomes.append(nb::make_tuple(outcome.kind, outcome.name()));
  nb::dict stored;
  stored["model"] = format_description(model);
  stored["labels"] = options.data.segment ? std::vector<std::string>() : labels_of(declared_targets(options.data));
  stored["segments"] = options.data.segment;
  stored["outcomes"] = outcomes;
  stored["preparation"] = preparation_of(options);
  stored["series_are_channels"] = options.data.has_masks() && options.data.mask_series.empty();
  const Options augmentation = describe(options.augment);
  stored["mirror"] = options.masks.mirror.value_or(false) ? option_named(augmentation, "flip").get() : Option::Value();
  return stored;
}

}  // namespace

void bind_weights(nb::module_& module) {
  module.def("weight_files", weight_files);
  module.def("describe_model", describe_stored_model);
  module.def("hash",
             [](const nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>& bytes, uint64_t seed) {
               return hash_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, seed);
             });
}

}  // namespace mri
