# Tables, masks, preparation, the cache, inspection and phantoms.
target_sources(mri_volumes PRIVATE
  src/cache/agreement.cpp src/cache/claims.cpp src/cache/entry.cpp src/cache/fill.cpp src/cache/folder.cpp
  src/cache/masks.cpp src/cache/prune.cpp src/cache/stamp.cpp
  src/data_options.cpp src/dataset.cpp src/survey.cpp
  src/inspect/bare_scans.cpp src/inspect/contact_sheet.cpp src/inspect/inspection.cpp src/inspect/json.cpp
  src/inspect/shortcuts.cpp src/inspect/text.cpp
  src/layouts/folds.cpp src/layouts/labels.cpp src/layouts/locator.cpp src/layouts/manifest.cpp src/layouts/mrnet.cpp
  src/layouts/roster.cpp src/layouts/scan_folder.cpp src/layouts/scan_names.cpp src/layouts/selection.cpp
  src/layouts/splits.cpp src/layouts/zeros.cpp
  src/masks/classes.cpp src/masks/mask_file.cpp src/masks/numbering.cpp src/masks/slicer.cpp src/masks/whole_values.cpp
  src/phantoms/phantoms.cpp
  src/prepare/carry.cpp src/prepare/intensity.cpp src/prepare/mask.cpp src/prepare/orientation.cpp
  src/prepare/padding.cpp src/prepare/prepared.cpp src/prepare/regrid.cpp src/prepare/resample.cpp
  src/support/hash.cpp src/support/png.cpp src/support/workers.cpp
  src/tables/cells.cpp src/tables/csv.cpp src/tables/table.cpp src/tables/workbook.cpp
  src/tables/workbook_cells.cpp src/tables/xml.cpp)

find_package(Eigen3 REQUIRED)
target_link_libraries(mri_volumes PRIVATE $<BUILD_LOCAL_INTERFACE:Eigen3::Eigen>)

find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(mri_volumes SYSTEM PRIVATE "${MRI_XXHASH_INCLUDE_DIR}")

mri_import(lodepng lodepng.h)
if(TARGET mri_found::lodepng AND OpenSSL_FOUND)
  target_link_libraries(mri_volumes PRIVATE mri_found::lodepng)
  set(MRI_WITH_PICTURES ON PARENT_SCOPE)
  set_property(SOURCE src/support/png.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_LODEPNG)
else()
  message(STATUS "LodePNG or OpenSSL was not found, so pictures are built out")
endif()
