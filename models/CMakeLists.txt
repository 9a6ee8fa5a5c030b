mri_library(models src/cpu/avx512_kernels.cpp src/cpu/kernels.cpp src/cpu/sparse_gradient.cpp
  src/cpu/weight_gradient.cpp src/hub/download.cpp src/hub/hub.cpp)
# Callers check the CPU first. These files share no inline function with others, so their instructions cannot leak out.
set_source_files_properties(src/cpu/kernels.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
set_source_files_properties(src/cpu/avx512_kernels.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512bf16")
target_link_libraries(mri_models PUBLIC mri::batching)
mri_use_torch(mri_models
  src/classifier.cpp src/device_unit.cpp src/fusion.cpp src/layers.cpp src/pooling.cpp src/safetensors.cpp src/unet.cpp
  src/weights.cpp src/encoders/dinov2.cpp src/encoders/encoders.cpp src/encoders/resnet.cpp)
mri_use_torch(mri_models src/cpu/activation.cpp src/cpu/convolution.cpp)

if(MRI_WITH_CURL)
  find_package(CURL REQUIRED)
  target_link_libraries(mri_models PRIVATE CURL::libcurl)
  set_property(SOURCE src/hub/download.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_CURL)
endif()
