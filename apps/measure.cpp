#include "mri/volumes/measure.h"

#include <fmt/format.h>

#include <memory>
#include <ostream>

#include "apps/command.h"

namespace mri {
namespace {

const RegisterCommand measure_registered([] {
  struct Settings {
    std::filesystem::path data, out;
    MeasureOptions options;
  };
  const auto settings = std::make_shared<Settings>();
  return Command{.name = "measure",
                 .help = "Write the shape, intensity and texture of each class of each mask",
                 .arguments = {{"DATA", &settings->data, "A manifest with masks"},
                               {"--out", &settings->out, "The CSV file to write"}},
                 .groups = describe(settings->options),
                 .run = [settings](Log& log, std::ostream& out) {
                   check_may_write_measures(settings->out);
                   const std::vector<MeasuredRegion> regions = measure(settings->data, settings->options, log);
                   write_measures(settings->out, regions);
                   out << fmt::format("Wrote {} (rows: {})\n", settings->out.string(), regions.size());
                   return 0;
                 }};
});

}  // namespace
}  // namespace mri
