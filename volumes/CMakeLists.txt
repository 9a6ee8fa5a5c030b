find_package(tomlplusplus REQUIRED)

mri_library(volumes src/support/config.cpp src/support/console_log.cpp src/support/files.cpp src/support/option.cpp)
# Its headers alone, so that the program needs one shared library less.
target_include_directories(mri_volumes SYSTEM PRIVATE
  "$<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>")

include(libraries.cmake)
include(scans.cmake)
include(datasets.cmake)
include(leaks.cmake)

# Each folder is compiled as one, but for the files that have flags of their own.
set_target_properties(mri_volumes PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
get_target_property(sources mri_volumes SOURCES)
foreach(source IN LISTS sources)
  if(source MATCHES "^src/.*/.*[.]cpp$")
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endif()
endforeach()
