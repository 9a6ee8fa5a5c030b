find_package(CLI11 REQUIRED)

add_executable(mri-train main.cpp failures.cpp cache.cpp convert.cpp inspect.cpp synth.cpp)
target_link_libraries(mri-train PRIVATE mri::batching mri_internal CLI11::CLI11)

if(MRI_WITH_TORCH)
  target_sources(mri-train PRIVATE evaluate.cpp fit.cpp predict.cpp report.cpp score.cpp)
  target_link_libraries(mri-train PRIVATE mri::train)
  if(MRI_BUILD_TESTS)
    add_subdirectory(samples)
  endif()
endif()
