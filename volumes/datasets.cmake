# Tables, preparation, the cache, inspection and phantoms.
target_sources(mri_volumes PRIVATE
  src/cache/entry.cpp src/cache/fill.cpp src/cache/stamp.cpp
  src/data_options.cpp src/dataset.cpp src/survey.cpp
  src/layouts/labels.cpp src/layouts/locator.cpp src/layouts/manifest.cpp src/layouts/mrnet.cpp
  src/layouts/roster.cpp src/layouts/selection.cpp src/layouts/splits.cpp src/layouts/zeros.cpp
  src/phantoms/phantoms.cpp
  src/prepare/intensity.cpp src/prepare/orientation.cpp src/prepare/prepared.cpp src/prepare/resample.cpp
  src/support/hash.cpp src/support/workers.cpp
  src/tables/cells.cpp src/tables/csv.cpp src/tables/table.cpp)

find_path(MRI_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(mri_volumes SYSTEM PRIVATE "${MRI_XXHASH_INCLUDE_DIR}")
