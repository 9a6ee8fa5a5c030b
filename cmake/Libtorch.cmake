# Finds libtorch, and declares mri_use_torch().

if(MRI_WITH_CUDA AND NOT DEFINED TORCH_CUDA_ARCH_LIST)
  find_package(CUDAToolkit REQUIRED)
  # Our kernels are small, so they are built for every generation that the toolkit knows.
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0;10.0;12.0+PTX")
  if(CUDAToolkit_VERSION_MAJOR LESS 13)
    list(PREPEND TORCH_CUDA_ARCH_LIST 5.0 6.0 7.0)
  endif()
endif()
find_package(Torch REQUIRED)
# at::parallel_for is a template that runs on one thread unless its caller is compiled with OpenMP.
find_package(OpenMP REQUIRED COMPONENTS CXX)

# libtorch's headers take most of a file's compile time, so all targets share one precompiled copy.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/torch_header.cxx" CONTENT "")
add_library(mri_torch_header OBJECT "${PROJECT_BINARY_DIR}/torch_header.cxx")
target_link_libraries(mri_torch_header PRIVATE torch mri_internal OpenMP::OpenMP_CXX)
target_precompile_headers(mri_torch_header PRIVATE
  <ATen/ATen.h> <ATen/Parallel.h> <torch/nn/module.h> <torch/csrc/autograd/autograd.h>
  <torch/csrc/autograd/custom_function.h> <fmt/format.h> <filesystem> <future>)
# Files that use libtorch arrange tensor operations and hold no hot loops, and optimising its templates is slow.
set(MRI_TORCH_OPTIMISATION "$<$<CONFIG:Release>:-O1>")
target_compile_options(mri_torch_header PRIVATE "${MRI_TORCH_OPTIMISATION}")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>")
endif()

# Adds the given sources to a target as one unit, with the precompiled header. Its earlier sources do without.
function(mri_use_torch target)
  get_property(earlier_sources TARGET ${target} PROPERTY SOURCES)
  foreach(source IN LISTS earlier_sources)
    get_property(uses_torch SOURCE ${source} PROPERTY MRI_USES_TORCH)
    if(NOT uses_torch)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
  mri_compile_together(${target} ${ARGN})
  set_source_files_properties(${unit} PROPERTIES MRI_USES_TORCH ON COMPILE_OPTIONS "${MRI_TORCH_OPTIMISATION}")
  target_link_libraries(${target} PUBLIC torch PRIVATE OpenMP::OpenMP_CXX)
  set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM mri_torch_header)
endfunction()
