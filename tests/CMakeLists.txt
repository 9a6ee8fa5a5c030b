find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

# Two programs, since linking is slow: one for all that needs no libtorch, and one for the rest.
add_executable(data_tests)
mri_share_header(data_tests)
mri_unit(data_tests data_tests waits FILES volumes/*.cpp batching/plan_test.cpp batching/prefetcher_test.cpp)
mri_unit(data_tests app_tests waits FILES apps/*.cpp "${PROJECT_SOURCE_DIR}/apps/failures.cpp")
target_link_libraries(data_tests PRIVATE mri::batching mri_internal ZLIB::ZLIB GTest::gmock GTest::gtest_main)
mri_unit(data_tests statistics_tests arranges FILES statistics/*.cpp)
target_link_libraries(data_tests PRIVATE mri::statistics)
add_test(NAME data_tests COMMAND data_tests)

if(MRI_WITH_TORCH)
  add_library(stand_in OBJECT)
  mri_unit(stand_in stand_in waits TORCH FILES support/stand_in.cpp)
  target_link_libraries(stand_in PRIVATE mri_internal)

  add_executable(remove_components)
  mri_unit(remove_components remove_components waits TORCH FILES train/remove_components.cpp)
  target_link_libraries(remove_components PRIVATE stand_in mri::train mri_internal)

  # mri-train, with a target, an encoder and an aggregator that it knows nothing of.
  add_executable(mri-train-with-toys)
  mri_unit(mri-train-with-toys toys waits TORCH FILES toys/*.cpp)
  target_link_libraries(mri-train-with-toys PRIVATE mri_commands)

  add_executable(predictor_benchmark benchmarks/predictor.cpp)
  target_link_libraries(predictor_benchmark PRIVATE mri::train mri_internal)

  add_executable(torch_tests)
  mri_unit(torch_tests model_tests waits TORCH FILES batching/loader_test.cpp batching/render_test.cpp models/*.cpp)
  mri_unit(torch_tests train_tests waits TORCH FILES train/*_test.cpp)
  target_link_libraries(torch_tests PRIVATE host_jobs stand_in mri::train mri_internal GTest::gmock GTest::gtest_main)
  add_test(NAME torch_tests COMMAND torch_tests)

  # Few machines have a GPU, so the check for one must not wait for a GPU to show that it is broken.
  set_target_properties(gpu_check PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME gpu_check_rehearsal COMMAND gpu_check "${CMAKE_CURRENT_BINARY_DIR}/gpu-check" cpu kernels small extensions)
endif()

add_executable(planning_benchmark benchmarks/planning.cpp)
target_link_libraries(planning_benchmark PRIVATE mri::batching mri_internal)
add_executable(read_series benchmarks/read_series.cpp)
target_link_libraries(read_series PRIVATE mri::volumes mri_internal)
