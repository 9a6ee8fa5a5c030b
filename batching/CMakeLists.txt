mri_library(batching)
target_link_libraries(mri_batching PUBLIC mri::volumes)

set(plans src/augment.cpp src/plan.cpp src/sampling.cpp)
mri_unit(mri_batching plans arranges ALONE FILES ${plans})

if(NOT MRI_WITH_TORCH)
  return()
endif()

target_link_libraries(mri_batching PRIVATE mri::device)
mri_unit(mri_batching loader waits TORCH FILES src/*.cpp src/render/render.cpp src/render/artefacts.cpp
  EXCEPT ${plans})
mri_unit(mri_batching render_kernel computes FILES src/render/cpu_kernel.cpp)
# Without this, comparing floats counts as a side effect, and the loop over pixels is not vectorised.
set_property(SOURCE "${unit}" APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)
