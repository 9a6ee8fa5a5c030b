mri_library(models src/cpu/kernels.cpp src/cpu/sparse_gradient.cpp)
# Callers check the CPU first. The file shares no inline function with others, so AVX2 code cannot leak out of it.
set_source_files_properties(src/cpu/kernels.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
target_link_libraries(mri_models PUBLIC mri::batching)
mri_use_torch(mri_models
  src/classifier.cpp src/encoders.cpp src/layers.cpp src/safetensors.cpp src/weights.cpp
  src/cpu/activation.cpp src/cpu/sparse_convolution.cpp)
