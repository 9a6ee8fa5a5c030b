mri_library(device)
target_link_libraries(mri_device PUBLIC mri::base)

# libtorch's headers take most of a file's compile time, so all targets share one precompiled copy.
target_precompile_headers(mri_device PRIVATE
  <ATen/ATen.h> <ATen/Parallel.h> <torch/nn/module.h> <torch/csrc/autograd/autograd.h>
  <torch/csrc/autograd/custom_function.h> <fmt/format.h> <filesystem> <future>)
target_compile_options(mri_device PRIVATE "${MRI_LEVEL_arranges}")

if(MRI_WITH_CUDA)
  mri_unit(mri_device with_cuda arranges TORCH FILES src/*.cpp src/cuda/*.cpp EXCEPT src/cuda/absent.cpp)
else()
  mri_unit(mri_device without_cuda arranges TORCH FILES src/*.cpp src/cuda/absent.cpp)
endif()
if(MRI_WITH_MPI)
  mri_import(mpi mpi.h REQUIRED)
  target_link_libraries(mri_device PRIVATE mri_found::mpi)
  mri_define(MRI_WITH_MPI)
endif()

if(NOT MRI_WITH_CUDA)
  return()
endif()

add_library(mri_cuda_kernel STATIC src/cuda/layer_kernel.cu src/cuda/render_kernel.cu)
target_include_directories(mri_cuda_kernel PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(mri_cuda_kernel PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
# As a flag, since CMake before 3.25.2 does not know that nvcc has this standard.
set_property(TARGET mri_cuda_kernel PROPERTY CUDA_STANDARD)
set_property(TARGET mri_cuda_kernel PROPERTY CXX_STANDARD)
target_compile_options(mri_cuda_kernel PRIVATE -std=c++20)
target_compile_options(mri_cuda_kernel PRIVATE "$<$<BOOL:${MRI_WARNINGS_AS_ERRORS}>:-Werror=all-warnings>")
target_link_libraries(mri_device PRIVATE mri_cuda_kernel)
install(TARGETS mri_cuda_kernel EXPORT mri)
if(MRI_WITH_MPI)
  mri_import(nccl nccl.h REQUIRED)
  target_link_libraries(mri_device PRIVATE mri_found::nccl)
  mri_define(MRI_WITH_NCCL)
endif()
