cmake_minimum_required(VERSION 3.25)
# C is for the HDF5 that ITK's package looks for.
project(mri VERSION 0.1.0 LANGUAGES C CXX)

option(MRI_WITH_TORCH "Build training. Without it: the readers, the plans and their commands" ON)
option(MRI_WITH_CUDA "Build the CUDA path; needs a CUDA build of libtorch" OFF)
option(MRI_WITH_ITK "Read and write the formats that need ITK" ON)
option(MRI_WITH_DCMTK "Read and write DICOM" ON)
option(MRI_BUILD_TESTS "Build the tests" ON)
option(MRI_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)
set(MRI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
if(MRI_WITH_TORCH)
  include(cmake/Libtorch.cmake)
endif()

add_subdirectory(volumes)
add_subdirectory(batching)
if(MRI_WITH_TORCH)
  add_subdirectory(models)
  add_subdirectory(train)
endif()
add_subdirectory(apps)

if(MRI_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
