// A run's models, as the C++ reader gives them for every stored version.

#include "batching/internal/augment.h"
#include "mri/train/target_kinds.h"
#include "python/src/binding.h"
#include "train/internal/run/model_metadata.h"
#include "train/internal/targets/outcome_metadata.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

nb::dict facts_of(StoredModel stored) {
  FitOptions& options = stored.options;
  nb::dict facts;
  facts["config"] = stored.metadata["config"];
  facts["labels"] = options.data.segment ? std::vector<std::string>() : labels_of(declared_targets(options.data));
  facts["segments"] = options.data.segment;
  facts["preparation"] = preparation_of(options);
  facts["series_are_channels"] = options.data.has_masks() && options.data.mask_series.empty();
  const Options augmentation = describe(options.augment);
  facts["mirror"] = options.masks.mirror.value_or(false) ? option_named(augmentation, "flip").get() : Option::Value();
  return facts;
}

// For each outcome: its column, and how its outputs become that.
nb::list decodings_of(const StoredModel& stored) {
  const std::vector<Outcome> outcomes = outcomes_in(stored.options.data);
  const std::vector<Numbers> constants = read_outcomes(stored.metadata, outcomes.size()).constants;
  nb::list all;
  for (size_t place = 0; place < outcomes.size(); ++place) {
    const TargetKind& kind = target_kinds().at(outcomes[place].kind);
    if (kind.linear == nullptr)
      throw Error("The target \"" + outcomes[place].name() + "\" is of the kind \"" + kind.name +
                  "\", which only the program knows.");
    const auto [weights, offset, least] = kind.linear(constants[place]);
    all.append(nb::make_tuple(outcomes[place].name() + kind.predicted_columns.front(), weights, offset, least));
  }
  return all;
}

nb::list read_stored_models(const std::filesystem::path& run) {
  nb::list models;
  // What folds share is one object.
  std::map<const void*, nb::object> known;
  for (const StoredModel& stored : read_models(run)) {
    nb::dict tensors, model;
    for (const auto& [name, tensor] : stored.tensors) {
      nb::object& entry = known[tensor.owner.get()];
      if (!entry.is_valid())
        entry = nb::make_tuple(tensor.type, tensor.shape, nb::bytes(tensor.bytes.data(), tensor.bytes.size()));
      tensors[name.c_str()] = entry;
    }
    model["metadata"] = stored.metadata;
    model["tensors"] = tensors;
    model["decodings"] = decodings_of(stored);
    models.append(model);
  }
  return models;
}

}  // namespace

void bind_weights(nb::module_& module) {
  module.def("describe_run", [](const std::filesystem::path& run) { return facts_of(read_model_header(run)); });
  module.def("read_models", read_stored_models);
}

}  // namespace mri
