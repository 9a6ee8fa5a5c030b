mri_library(batching src/plan.cpp)
target_link_libraries(mri_batching PUBLIC mri::volumes)
