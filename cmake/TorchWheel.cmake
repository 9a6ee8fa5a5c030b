# Declares `torch` from PyTorch's wheel, whose own CMake files ask for a CUDA toolkit even when we build for CPUs.

add_library(torch INTERFACE IMPORTED)
target_include_directories(torch INTERFACE "${MRI_TORCH_WHEEL}/include" "${MRI_TORCH_WHEEL}/include/torch/csrc/api/include")
target_link_libraries(torch INTERFACE "${MRI_TORCH_WHEEL}/lib/libtorch_cpu.so" "${MRI_TORCH_WHEEL}/lib/libc10.so")
# What they need in turn is in wheels that only a user installs.
target_link_options(torch INTERFACE LINKER:--allow-shlib-undefined)

if(MRI_WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  # It registers its kernels as it loads, so nothing may drop it.
  target_link_libraries(torch INTERFACE "-Wl,--push-state,--no-as-needed,${MRI_TORCH_WHEEL}/lib/libtorch_cuda.so,--pop-state"
    "${MRI_TORCH_WHEEL}/lib/libc10_cuda.so" CUDA::cudart)
endif()
