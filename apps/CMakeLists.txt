find_package(CLI11 REQUIRED)

add_executable(mri-train main.cpp console_log.cpp convert.cpp inspect.cpp synth.cpp)
target_compile_definitions(mri-train PRIVATE MRI_VERSION="${PROJECT_VERSION}")
target_link_libraries(mri-train PRIVATE mri::batching mri_internal CLI11::CLI11)

if(MRI_WITH_TORCH)
  target_sources(mri-train PRIVATE evaluate.cpp fit.cpp predict.cpp)
  target_link_libraries(mri-train PRIVATE mri::train)
endif()
