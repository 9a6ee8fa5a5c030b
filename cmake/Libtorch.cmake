# Finds libtorch.

# at::parallel_for is a template that runs on one thread unless its caller is compiled with OpenMP.
find_package(OpenMP REQUIRED COMPONENTS CXX)
if(MRI_TORCH_WHEEL)
  include("${CMAKE_CURRENT_LIST_DIR}/TorchWheel.cmake")
  return()
endif()

if(MRI_WITH_CUDA AND NOT DEFINED TORCH_CUDA_ARCH_LIST)
  find_package(CUDAToolkit REQUIRED)
  # Our kernels are small, so they are built for every generation that the toolkit knows.
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0;10.0;12.0+PTX")
  if(CUDAToolkit_VERSION_MAJOR LESS 13)
    list(PREPEND TORCH_CUDA_ARCH_LIST 5.0 6.0 7.0)
  endif()
endif()
find_package(Torch REQUIRED)
