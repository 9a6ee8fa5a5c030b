find_package(CLI11 REQUIRED)

# Objects, so that a test can link the same commands with parts of its own.
add_library(mri_commands OBJECT)
target_link_libraries(mri_commands PUBLIC mri::statistics mri_internal PRIVATE CLI11::CLI11)
set(commands main.cpp failures.cpp cache.cpp convert.cpp inspect.cpp score.cpp synth.cpp)
if(MRI_WITH_TORCH)
  list(APPEND commands evaluate.cpp export.cpp fit.cpp predict.cpp report.cpp)
  target_link_libraries(mri_commands PUBLIC mri::train)
endif()
mri_unit(mri_commands commands waits ALONE FILES ${commands})

add_executable(mri-train)
target_link_libraries(mri-train PRIVATE mri_commands)

if(MRI_WITH_TORCH AND MRI_BUILD_TESTS)
  add_subdirectory(samples)
endif()
