find_package(GTest REQUIRED)
include(GoogleTest)

# Two programs, since linking is slow: one for all that needs no libtorch, and one for the rest.
file(GLOB volumes_tests CONFIGURE_DEPENDS volumes/*.cpp)
add_executable(data_tests ${volumes_tests} batching/plan_test.cpp)
target_link_libraries(data_tests PRIVATE mri::batching mri_internal GTest::gmock GTest::gtest_main)
add_test(NAME data_tests COMMAND data_tests)

include(benchmarks/benchmarks.cmake OPTIONAL)
