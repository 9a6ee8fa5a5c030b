mri_library(models)
target_link_libraries(mri_models PUBLIC mri::batching PRIVATE mri::device)

mri_unit(mri_models networks arranges TORCH FILES
  src/aggregators/*.cpp src/encoders/*.cpp src/files/*.cpp src/fusion/*.cpp src/layers/*.cpp src/networks/*.cpp
  src/cpu/activation.cpp src/cpu/convolution.cpp src/hub/*.cpp)
if(MRI_WITH_CURL)
  find_package(CURL REQUIRED)
  target_link_libraries(mri_models PRIVATE CURL::libcurl)
  mri_define(MRI_WITH_CURL)
endif()

mri_unit(mri_models cpu_gradients computes FILES src/cpu/*_gradient.cpp)
# Callers check the CPU first. These files share no inline function with others, so their instructions cannot leak out.
mri_unit(mri_models avx2 computes FILES src/cpu/kernels.cpp)
set_property(SOURCE "${unit}" APPEND PROPERTY COMPILE_OPTIONS "-mavx2;-mfma")
mri_unit(mri_models avx512 computes FILES src/cpu/avx512_kernels.cpp)
set_property(SOURCE "${unit}" APPEND PROPERTY COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512bf16")
