#include "mri/volumes/convert.h"

#include <memory>
#include <ostream>

#include "apps/command.h"

namespace mri {
namespace {

Command make_convert() {
  struct Settings {
    std::filesystem::path input;
    std::filesystem::path out;
    std::string select;
    bool compress = true;
  };
  const auto settings = std::make_shared<Settings>();
  return {
      .name = "convert",
      .help = "Write each stack of a file or folder as NIfTI, as read and before any preparation",
      .arguments = {{"INPUT", &settings->input, "A scan, or a folder of scans"},
                    {"--out", &settings->out, "The folder to write to"}},
      .groups = {{"Options",
                  {text_option("select", settings->select, "TEXT",
                               "Only these stacks, such as description=*t2*,echo=2"),
                   flag_option("compress", settings->compress, "Write .nii.gz, or with 0 the faster .nii")}}},
      .run =
          [settings](Log& log, std::ostream& out) {
            convert_to_nifti(settings->input, settings->out, {Selector::parse(settings->select), settings->compress},
                             log, [&out](const std::filesystem::path& file, const StackInfo& stack) {
                               out << file.string() << '\t' << describe(stack) << '\n';
                             });
            return 0;
          },
  };
}

const RegisterCommand convert_registered(make_convert);

}  // namespace
}  // namespace mri
