#include "device/internal/shared_cores.h"

#include <gtest/gtest.h>

namespace mri {
namespace {

TEST(SharedCores, ThreadsTakeTheCoresThatAreFree) {
  EXPECT_EQ(threads_for_free_cores(2, 2, 0.2), 2);
  EXPECT_EQ(threads_for_free_cores(2, 2, 0.5), 1);
  EXPECT_EQ(threads_for_free_cores(2, 2, 2), 1);
  EXPECT_EQ(threads_for_free_cores(16, 16, 8.1), 8);
  // With two hardware threads a core, half are spare.
  EXPECT_EQ(threads_for_free_cores(8, 16, 5), 8);
}

}  // namespace
}  // namespace mri
