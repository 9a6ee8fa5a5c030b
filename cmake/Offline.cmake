# For a machine with only compilers and PyTorch's wheel: answers find_package() from the folder that `./run bundle` makes.

include_directories(BEFORE SYSTEM "${MRI_BUNDLE}/include")
list(PREPEND CMAKE_PREFIX_PATH "${MRI_BUNDLE}")

foreach(target CLI11::CLI11 Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${MRI_BUNDLE}/include")
  string(REGEX REPLACE "::.*" "" package ${target})
  file(TOUCH "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}Config.cmake")
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
