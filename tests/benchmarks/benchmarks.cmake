add_executable(read_series benchmarks/read_series.cpp)
target_link_libraries(read_series PRIVATE mri::volumes mri_internal)
