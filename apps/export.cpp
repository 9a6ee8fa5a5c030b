#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/train/predict.h"

namespace mri {
namespace {

const RegisterCommand export_registered([] {
  struct Paths {
    std::filesystem::path run, out;
  };
  const auto paths = std::make_shared<Paths>();
  return Command{.name = "export",
                 .help = "Write all that predicting needs into one file, with no patient's id or pixel",
                 .arguments = {{"RUN", &paths->run, "A run folder, or one of its weight files"},
                               {"--out", &paths->out, "The safetensors file to create"}},
                 .groups = {},
                 .run = [paths](Log& log, std::ostream& out) {
                   export_run(paths->run, paths->out, log);
                   out << "Wrote " + paths->out.string() + "\n";
                   return 0;
                 }};
});

}  // namespace
}  // namespace mri
