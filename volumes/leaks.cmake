# How one patient or scan can end up on both sides of a split.
target_sources(mri_volumes PRIVATE src/leaks/patient_column.cpp src/leaks/patients.cpp src/leaks/seen_scans.cpp)
