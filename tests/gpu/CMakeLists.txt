add_library(host_jobs OBJECT EXCLUDE_FROM_ALL ../support/host_jobs.cpp)
target_link_libraries(host_jobs PRIVATE torch mri::base mri_internal)

add_executable(gpu_check EXCLUDE_FROM_ALL)
mri_unit(gpu_check checks waits TORCH FILES *.cpp)
target_link_libraries(gpu_check PRIVATE host_jobs mri::train mri_internal)
