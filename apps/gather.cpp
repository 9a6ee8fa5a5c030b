#include "mri/volumes/gather.h"

#include "apps/command.h"

namespace mri {
namespace {

const RegisterCommand gather_registered([] {
  struct Settings {
    std::filesystem::path root, out;
    GatherOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  return Command{
      .name = "gather",
      .help = "Sort a DICOM export into a manifest, with a row for each study and a column for each contrast",
      .arguments = {{"EXPORT", &settings->root, "A folder or a zip archive of DICOM files, in any order"},
                    {"--out", &settings->out, "The CSV file to write"}},
      .groups = describe(settings->options),
      .run = [settings](Log& log, std::ostream& out) {
        out << gather(settings->root, settings->out, settings->options, log);
        return 0;
      }};
});

}  // namespace
}  // namespace mri
