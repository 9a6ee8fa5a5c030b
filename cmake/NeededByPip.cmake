# pip cannot install C++ libraries, so name all that are missing at once.

set(missing "")
foreach(package "DCMTK 3.7" "ITK 5.4" Eigen3 fmt nlohmann_json OpenJPEG tomlplusplus ZLIB)
  string(REPLACE " " ";" words "${package}")
  list(GET words 0 name)
  if((name MATCHES "DCMTK|OpenJPEG" AND NOT MRI_WITH_DCMTK) OR (name STREQUAL "ITK" AND NOT MRI_WITH_ITK))
    continue()
  elseif(name STREQUAL "ITK")
    list(APPEND words COMPONENTS ITKIOMeta ITKIONRRD)
  elseif(name STREQUAL "DCMTK")
    list(APPEND words CONFIG)
  endif()
  find_package(${words} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing "${package}")
  endif()
endforeach()
find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h)
if(NOT MRI_XXHASH_INCLUDE_DIR)
  list(APPEND missing xxHash)
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Building mri_train from source needs these C++ libraries, with their headers: ${missing}. "
    "In a clone, `./run wheel` fetches them and writes wheels that need nothing else. Or run pip again in a conda "
    "environment with the packages of environments/common.txt.")
endif()
