add_executable(gpu_check EXCLUDE_FROM_ALL)
mri_use_torch(gpu_check gpu_check.cpp)
target_link_libraries(gpu_check PRIVATE mri::train mri_internal)
