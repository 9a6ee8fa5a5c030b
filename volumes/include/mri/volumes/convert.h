#pragma once

#include <filesystem>
#include <functional>

#include "mri/base/log.h"
#include "mri/volumes/read.h"

namespace mri {

struct ConvertOptions {
  Selector selector;
  bool compress = true;
};

/// Writes each stack of `input` that the selector matches to `folder` as NIfTI, and tells `written` of it. It goes on
/// past stacks that cannot be read, and at the end throws an Error that lists them. It replaces no file.
void convert_to_nifti(const std::filesystem::path& input, const std::filesystem::path& folder,
                      const ConvertOptions& options, Log& log,
                      const std::function<void(const std::filesystem::path&, const StackInfo&)>& written);

}  // namespace mri
