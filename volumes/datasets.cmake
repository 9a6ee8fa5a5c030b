# Tables, preparation, the cache, inspection and phantoms.
target_sources(mri_volumes PRIVATE
  src/cache/entry.cpp src/cache/fill.cpp src/cache/stamp.cpp
  src/data_options.cpp src/dataset.cpp src/survey.cpp
  src/inspect/bare_scans.cpp src/inspect/contact_sheet.cpp src/inspect/inspection.cpp src/inspect/json.cpp
  src/inspect/shortcuts.cpp src/inspect/text.cpp
  src/layouts/labels.cpp src/layouts/locator.cpp src/layouts/manifest.cpp src/layouts/mrnet.cpp
  src/layouts/roster.cpp src/layouts/selection.cpp src/layouts/splits.cpp src/layouts/zeros.cpp
  src/phantoms/phantoms.cpp
  src/prepare/intensity.cpp src/prepare/orientation.cpp src/prepare/prepared.cpp src/prepare/resample.cpp
  src/support/hash.cpp src/support/workers.cpp
  src/tables/cells.cpp src/tables/csv.cpp src/tables/table.cpp)

find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(mri_volumes SYSTEM PRIVATE "${MRI_XXHASH_INCLUDE_DIR}")

find_path(MRI_LODEPNG_INCLUDE_DIR lodepng.h)
find_library(MRI_LODEPNG_LIBRARY lodepng)
if(MRI_LODEPNG_INCLUDE_DIR AND MRI_LODEPNG_LIBRARY)
  target_include_directories(mri_volumes SYSTEM PRIVATE "${MRI_LODEPNG_INCLUDE_DIR}")
  target_link_libraries(mri_volumes PRIVATE "${MRI_LODEPNG_LIBRARY}")
  set_property(SOURCE src/inspect/contact_sheet.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_LODEPNG)
else()
  message(STATUS "LodePNG was not found, so `inspect --contact-sheet` is built out")
endif()
