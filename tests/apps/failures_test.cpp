#include "apps/failures.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace mri {
namespace {

// Which of them a run meets depends on its limit to within a few megabytes.
TEST(Failures, EachWayInWhichALibraryRunsOutOfMemoryNamesTheRemedy) {
  int size = 0;
  const Options options = {integer_option("size", size, {0, 1}, "")};
  for (const std::string said : {"could not create a primitive", "could not execute a primitive",
                                 "could not create a memory object", "DefaultCPUAllocator: can't allocate memory"}) {
    EXPECT_EQ(explain(std::runtime_error(said + "\nException raised from"), options),
              "Out of memory (" + said + "). Lower --size, or raise the job's limit on memory.");
  }
  EXPECT_EQ(explain(std::runtime_error("could not read a file"), options), "could not read a file");
}

}  // namespace
}  // namespace mri
