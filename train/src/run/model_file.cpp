#include "train/src/run/model_file.h"

#include <fmt/format.h>

#include "models/src/weights.h"
#include "mri/volumes/error.h"
#include "train/src/options.h"
#include "volumes/src/support/config.h"

namespace mri {
namespace {

const std::string format_version = "1";

}  // namespace

Safetensors snapshot_model(const Classifier& model, FitOptions options, int epoch) {
  Safetensors contents{state_of(model),
                       {{"format", "pt"},  // what PyTorch's loaders look for
                        {"format_version", format_version},
                        {"epoch", std::to_string(epoch)},
                        {"config", format_config(describe_model_file(options.data, options.prepare, options.model))}}};
  for (auto& [name, tensor] : contents.tensors) tensor = tensor.clone();
  return contents;
}

SavedModel load_model(const std::filesystem::path& file) {
  Safetensors contents = read_safetensors(file);
  const std::string version = contents.metadata["format_version"];
  if (!version.empty() && version != format_version) {
    throw Error(fmt::format("{} has format version {}, and this mri-train reads version {}. Use a newer mri-train.",
                            file.string(), version, format_version));
  }
  SavedModel saved;
  ModelOptions model;
  if (!version.empty())
    apply_config(contents.metadata["config"], file, describe_model_file(saved.data, saved.prepare, model));
  if (saved.data.labels.empty() || saved.data.series.empty()) {
    throw Error(
        fmt::format("{} was not written by `mri-train fit`. To train from it, pass it as --weights.", file.string()));
  }
  saved.model = std::make_shared<Classifier>(model, std::ssize(saved.data.series), std::ssize(saved.data.labels), 0);
  load_state(*saved.model, std::move(contents.tensors), file);
  return saved;
}

}  // namespace mri
