mri_library(base)
target_precompile_headers(mri_base PRIVATE <algorithm> <chrono> <cmath> <filesystem> <fstream> <functional> <iostream>
  <map> <memory> <numeric> <optional> <ranges> <set> <sstream> <thread> <unordered_map> <unordered_set> <variant>
  <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
target_compile_options(mri_base PRIVATE "${MRI_LEVEL_arranges}")
mri_unit(mri_base hash computes FILES src/hash.cpp)
mri_unit(mri_base distributions arranges FILES src/distributions.cpp)
mri_define(BOOST_MATH_STANDALONE)
mri_unit(mri_base base waits FILES src/*.cpp EXCEPT src/hash.cpp src/distributions.cpp)

# Their headers alone, so that the program needs fewer shared libraries.
find_package(tomlplusplus REQUIRED)
find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(MRI_BOOST_MATH_INCLUDE_DIR boost/math/distributions.hpp REQUIRED)
target_include_directories(mri_base SYSTEM PRIVATE
  "${MRI_XXHASH_INCLUDE_DIR}" "${MRI_BOOST_MATH_INCLUDE_DIR}"
  "$<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>")

mri_use_if_found(mri_base MRI_WITH_ZIP zip zip.h)
mri_use_if_found(mri_base MRI_WITH_UTF8PROC utf8proc utf8proc.h)

# glibc has iconv, but where GNU's library is installed, its header takes the place of glibc's.
mri_import(iconv iconv.h)
if(TARGET mri_found::iconv)
  target_link_libraries(mri_base PRIVATE mri_found::iconv)
  set(MRI_WITH_LIBICONV ON PARENT_SCOPE)
endif()

find_package(OpenSSL COMPONENTS Crypto)
if(OpenSSL_FOUND)
  target_link_libraries(mri_base PRIVATE OpenSSL::Crypto)
  mri_define(MRI_WITH_OPENSSL)
  set(MRI_WITH_OPENSSL ON PARENT_SCOPE)
endif()

mri_import(lodepng lodepng.h)
if(TARGET mri_found::lodepng AND OpenSSL_FOUND)
  target_link_libraries(mri_base PRIVATE mri_found::lodepng)
  mri_define(MRI_WITH_LODEPNG)
  set(MRI_WITH_PICTURES ON PARENT_SCOPE)
else()
  message(STATUS "LodePNG or OpenSSL was not found, so pictures are built out")
endif()
