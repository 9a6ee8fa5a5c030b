#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/train/fit.h"

namespace mri {
namespace {

const RegisterCommand report_registered([] {
  const auto run = std::make_shared<std::filesystem::path>();
  return Command{.name = "report",
                 .help = "Write a finished run's report.html, plots and tables",
                 .arguments = {{"RUN", run.get(), "A run folder"}},
                 .groups = {},
                 .run = [run](Log& log, std::ostream& out) {
                   out << "Wrote " + write_report(*run, log).string() + "\n";
                   return 0;
                 }};
});

}  // namespace
}  // namespace mri
