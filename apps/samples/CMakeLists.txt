# These use public headers only. The folder also builds by itself, against an installed mri:
#   cmake -S apps/samples -B build-samples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET mri::train)
  project(mri_samples LANGUAGES C CXX)
  find_package(mri REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)

foreach(sample custom_encoder decathlon mrnet own_candidate own_loop score_dicom score_volumes)
  add_executable(sample_${sample} ${sample}.cpp)
  target_link_libraries(sample_${sample} PRIVATE mri::train nlohmann_json::nlohmann_json)
endforeach()

# Within the toolkit's own build, those that include libtorch share its precompiled header.
if(COMMAND mri_unit)
  foreach(sample custom_encoder own_candidate own_loop)
    set_property(TARGET sample_${sample} PROPERTY SOURCES)
    mri_unit(sample_${sample} ${sample} arranges TORCH FILES ${sample}.cpp)
    target_link_libraries(sample_${sample} PRIVATE mri_internal)
  endforeach()
endif()
