#include "batching/src/prefetcher.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>

namespace mri {
namespace {

TEST(Prefetcher, KeepsOrderPassesErrorsOnAndStaysBounded) {
  std::atomic<int> handed_out = 0;
  Prefetcher<int> prefetcher(
      [&] {
        return [number = handed_out++] {
          std::this_thread::sleep_for(std::chrono::microseconds(number * 37 % 200));
          if (number == 50) throw std::runtime_error("bad job");
          return number;
        };
      },
      4, 3);
  for (int number = 0; number < 100; ++number) {
    if (number == 50) {
      EXPECT_THROW(prefetcher.take(), std::runtime_error);
    } else {
      EXPECT_EQ(prefetcher.take(), number);
    }
    EXPECT_LE(handed_out, number + 1 + 3);
  }
}

}  // namespace
}  // namespace mri
