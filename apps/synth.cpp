#include <memory>
#include <ostream>

#include "apps/command.h"
#include "mri/volumes/phantoms.h"

namespace mri {
namespace {

Command synth_command() {
  struct Settings {
    std::filesystem::path folder;
    PhantomOptions phantoms;
  };
  const auto settings = std::make_shared<Settings>();
  PhantomOptions& options = settings->phantoms;
  const Options described{
      integer_option("train", options.train, {0, 1'000'000}, "Training exams"),
      integer_option("valid", options.valid, {0, 1'000'000}, "Validation exams"),
      integer_option("test", options.test, {0, 1'000'000}, "Test exams"),
      integer_option("size", options.size, {8, 1024}, "Pixels a side"),
      integer_option("min-depth", options.min_depth, {1, 512}, "The fewest slices in a stack"),
      integer_option("max-depth", options.max_depth, {1, 512}, "The most slices in a stack"),
      real_option("lesion", options.lesion, {0, 1}, "The lesion's brightness; a faint one is harder to find"),
      choice_option("format", options.format, {"mixed", "npy", "nifti", "dicom"}, "mixed: the three others in turn"),
      integer_option("seed", options.seed, {0, INT32_MAX}, "The same seed gives the same phantoms"),
  };
  return {"synth",
          "Write phantoms with planted lesions, and their manifest",
          {{"DIR", &settings->folder, "A new or empty folder"}},
          {{"Phantoms", described}},
          [settings](Log& log, std::ostream& out) {
            out << write_phantoms(settings->folder, settings->phantoms, log).string() << '\n';
            return 0;
          }};
}

const RegisterCommand synth_registered(synth_command);

}  // namespace
}  // namespace mri
