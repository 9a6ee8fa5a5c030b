# Tables, preparation, the cache, inspection and phantoms.
target_sources(mri_volumes PRIVATE src/data_options.cpp)
