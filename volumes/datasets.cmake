# Tables, preparation, the cache, inspection and phantoms.
target_sources(mri_volumes PRIVATE
  src/cache/entry.cpp src/cache/fill.cpp src/cache/masks.cpp src/cache/stamp.cpp
  src/data_options.cpp src/dataset.cpp src/survey.cpp
  src/inspect/bare_scans.cpp src/inspect/contact_sheet.cpp src/inspect/inspection.cpp src/inspect/json.cpp
  src/inspect/shortcuts.cpp src/inspect/text.cpp
  src/layouts/folds.cpp src/layouts/labels.cpp src/layouts/locator.cpp src/layouts/manifest.cpp src/layouts/mrnet.cpp
  src/layouts/roster.cpp src/layouts/selection.cpp src/layouts/splits.cpp src/layouts/zeros.cpp
  src/phantoms/phantoms.cpp
  src/prepare/intensity.cpp src/prepare/orientation.cpp src/prepare/prepared.cpp src/prepare/regrid.cpp
  src/prepare/resample.cpp
  src/support/hash.cpp src/support/png.cpp src/support/workers.cpp
  src/tables/cells.cpp src/tables/csv.cpp src/tables/table.cpp)

find_package(Eigen3 REQUIRED)
target_link_libraries(mri_volumes PRIVATE $<BUILD_LOCAL_INTERFACE:Eigen3::Eigen>)

find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(mri_volumes SYSTEM PRIVATE "${MRI_XXHASH_INCLUDE_DIR}")

mri_import(lodepng lodepng.h)
find_package(OpenSSL COMPONENTS Crypto)
if(TARGET mri_found::lodepng AND OpenSSL_FOUND)
  target_link_libraries(mri_volumes PRIVATE mri_found::lodepng OpenSSL::Crypto)
  set(MRI_WITH_PICTURES ON PARENT_SCOPE)
  set_property(SOURCE src/support/png.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_LODEPNG)
else()
  message(STATUS "LodePNG or OpenSSL was not found, so pictures are built out")
endif()
