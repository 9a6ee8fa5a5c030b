#include "volumes/src/data_options.h"

namespace mri {

Options describe_targets(DataOptions& options) {
  return {
      list_option("task", options.labels, "A,B", "The labels to learn; default: all").also({"-t"}),
      list_option("series", options.series, "A,B", "The series to use; default: all").also({"--plane", "-p"}),
  };
}

Options describe_layout(DataOptions& options) {
  return {
      flag_option("skip-bad", options.skip_bad, "Go on without the exams that have a problem, and record which"),
  };
}

Options describe(PrepareOptions& options) {
  return {
      integer_option("size", options.size, {8, 2048}, "Pixels a side"),
      real_option("spacing", options.spacing, {0.01, 100}, "Resample to this many mm a pixel, then crop or pad"),
      choice_option("fit", options.fit, {"scale", "crop"},
                    "Without --spacing: scale a slice to fit, or take its centre"),
      integer_option("slice-axis", options.slice_axis, {0, 2}, "The file's axis that runs across slices"),
  };
}

}  // namespace mri
