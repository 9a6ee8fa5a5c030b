find_package(tomlplusplus REQUIRED)

mri_library(volumes src/support/config.cpp src/support/files.cpp src/support/option.cpp)
# Its headers alone, so that the program needs one shared library less.
target_include_directories(mri_volumes SYSTEM PRIVATE
  "$<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>")

include(scans.cmake)
include(datasets.cmake)
