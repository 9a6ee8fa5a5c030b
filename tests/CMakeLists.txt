find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

# Two programs, since linking is slow: one for all that needs no libtorch, and one for the rest.
file(GLOB volumes_tests CONFIGURE_DEPENDS volumes/*.cpp)
add_executable(data_tests ${volumes_tests} batching/plan_test.cpp batching/prefetcher_test.cpp)
target_link_libraries(data_tests PRIVATE mri::batching mri_internal ZLIB::ZLIB GTest::gmock GTest::gtest_main)
# The tests themselves do little work, and optimising them triples their compile time.
target_compile_options(data_tests PRIVATE -O0)
add_test(NAME data_tests COMMAND data_tests)

if(MRI_WITH_TORCH)
  add_library(stand_in OBJECT)
  mri_use_torch(stand_in support/stand_in.cpp)
  target_link_libraries(stand_in PRIVATE mri_internal)

  add_executable(remove_components)
  mri_use_torch(remove_components train/remove_components.cpp)
  target_link_libraries(remove_components PRIVATE stand_in mri::train mri_internal)

  add_executable(torch_tests train/schedule_test.cpp)
  mri_use_torch(torch_tests
    batching/loader_test.cpp batching/render_test.cpp models/classifier_test.cpp models/convolution_test.cpp
    models/fusion_test.cpp models/layers_test.cpp)
  mri_use_torch(torch_tests train/auc_test.cpp train/step_test.cpp train/trainer_test.cpp)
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
