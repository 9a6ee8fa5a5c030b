#include "train/src/run/model_file.h"

#include <fmt/format.h>

#include "models/internal/files/weights.h"
#include "mri/base/error.h"
#include "train/internal/options/options.h"
#include "train/src/run/layout.h"
#include "train/src/tasks/task.h"
#include "base/internal/config.h"

namespace mri {
namespace {

FitOptions options_of(std::map<std::string, std::string> metadata, const std::filesystem::path& file) {
  FitOptions options;
  if (metadata.contains("format_version")) {
    check_version(file, metadata["format_version"]);
    apply_config(metadata["config"], file, describe_model_file(options));
  }
  if (options.data.series.empty()) {
    throw Error(
        fmt::format("{} holds no model of `mri-train fit`. To train from it, pass it as --weights.", file.string()));
  }
  return options;
}

}  // namespace

void save_model(const std::filesystem::path& file, NamedTensors weights, FitOptions options, int epoch,
                std::map<std::string, std::string> metadata) {
  metadata.insert({{"format", "pt"},  // what PyTorch's loaders look for
                   {"format_version", std::to_string(run_version)},
                   {"epoch", std::to_string(epoch)},
                   {"config", format_config(describe_model_file(options))}});
  write_safetensors(file, {std::move(weights), std::move(metadata)});
}

FitOptions options_in(const std::filesystem::path& file) { return options_of(read_safetensors(file).metadata, file); }

SavedModel load_model(const std::filesystem::path& file, const EncoderFactory& custom_encoder) {
  Safetensors contents = read_safetensors(file);
  SavedModel saved{options_of(contents.metadata, file), contents.metadata, nullptr};
  if (saved.options.model.encoder == EncoderKind::custom) saved.options.model.custom_encoder = custom_encoder;
  saved.model = make_model(saved.options);
  load_state(*saved.model, std::move(contents.tensors), file);
  saved.model->eval();
  return saved;
}

}  // namespace mri
