#include "mri/train/inspect.h"

#include <memory>
#include <ostream>

#include "apps/command.h"

namespace mri {
namespace {

const RegisterCommand inspect_registered([] {
  struct Settings {
    std::filesystem::path data;
    InspectOptions options;
    bool json = false;
  };
  const auto settings = std::make_shared<Settings>();
  std::vector<OptionGroup> groups = describe(settings->options);
  groups.front().options =
      Options{flag_option("json", settings->json, "Print JSON, with every exam")} + groups.front().options;
  return Command{
      .name = "inspect",
      .help = "Show what a data set or a folder of scans holds, and every problem with it; or a model's card",
      .arguments = {{"DATA", &settings->data,
                     "A manifest, a data set's folder, any scan or folder of scans, or a run or its export"}},
      .groups = groups,
      .run =
          [settings](Log& log, std::ostream& out) {
            const Inspected found = inspect(settings->data, settings->options, log);
            out << (settings->json ? found.json : found.text);
            return 0;
          },
      .takes_config = true};
});

}  // namespace
}  // namespace mri
