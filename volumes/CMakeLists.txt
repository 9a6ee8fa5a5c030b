find_package(Eigen3 REQUIRED)
find_package(ZLIB REQUIRED)

mri_library(volumes)
mri_share_header(mri_volumes)
target_link_libraries(mri_volumes PUBLIC mri::base PRIVATE ZLIB::ZLIB $<BUILD_INTERFACE:Eigen3::Eigen>)

set(over_voxels src/scans/array_file.cpp src/scans/scalars.cpp src/scans/volume.cpp src/masks/whole_values.cpp
  src/masks/pieces.cpp src/masks/surfaces.cpp
  src/prepare/intensity.cpp src/prepare/orientation.cpp src/prepare/padding.cpp src/prepare/prepared.cpp
  src/prepare/resample.cpp src/prepare/robust_greys.cpp)
mri_unit(mri_volumes voxels computes FILES ${over_voxels})
mri_unit(mri_volumes scans arranges FILES src/scans/*.cpp src/masks/*.cpp src/prepare/*.cpp src/phantoms/*.cpp
  src/radiomics/*.cpp src/tables/*.cpp src/cache/*.cpp src/inspect/shortcut*.cpp src/inspect/alignment.cpp
  EXCEPT ${over_voxels} src/scans/itk_formats.cpp src/prepare/itk_*.cpp)
set(scans_unit "${unit}")
if(NOT MRI_WITH_ZIP)
  set(MRI_WITH_XLSX OFF)
  set(MRI_WITH_XLSX OFF PARENT_SCOPE)
endif()
mri_use_if_found(mri_volumes MRI_WITH_XLSX expat expat.h)
mri_unit(mri_volumes datasets waits FILES src/layouts/*.cpp src/dataset/*.cpp src/inspect/*.cpp src/leaks/*.cpp
  src/gather/*.cpp src/options/*.cpp EXCEPT src/inspect/shortcut*.cpp src/inspect/alignment.cpp)

if(MRI_WITH_ITK)
  find_package(ITK 5.4 REQUIRED COMPONENTS ${MRI_ITK_COMPONENTS})
  set_property(SOURCE "${scans_unit}" APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_ITK)
  # A target of its own, since ITK's include folder would shadow other libraries' headers, such as openjpeg.h.
  add_library(mri_itk_formats OBJECT)
  mri_share_header(mri_itk_formats)
  mri_unit(mri_itk_formats itk_formats waits FILES src/scans/itk_formats.cpp)
  mri_unit(mri_itk_formats itk_corrections arranges FILES src/prepare/itk_*.cpp)
  target_include_directories(mri_itk_formats PRIVATE include)
  target_include_directories(mri_itk_formats SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
  target_link_libraries(mri_itk_formats PRIVATE mri::base mri_internal ${ITK_LIBRARIES})
  target_sources(mri_volumes PRIVATE $<TARGET_OBJECTS:mri_itk_formats>)
  foreach(library ITKIOMeta ITKIONRRD ITKIOPNG ITKIOTIFF ITKIOJPEG ITKOptimizersv4 ITKSmoothing ITKStatistics ITKTransform)
    target_link_libraries(mri_volumes PRIVATE $<LINK_ONLY:${library}>)
  endforeach()
endif()

if(MRI_WITH_DCMTK)
  find_package(DCMTK 3.7 CONFIG REQUIRED)
  find_package(OpenJPEG CONFIG REQUIRED)
  mri_unit(mri_volumes dicom_pixels computes FILES src/scans/dicom/pixels.cpp)
  mri_unit(mri_volumes dicom waits FILES src/scans/dicom/*.cpp
    EXCEPT src/scans/dicom/pixels.cpp src/scans/dicom/result_*.cpp)
  # By itself, so that what never writes results needs none of these libraries.
  mri_unit(mri_volumes dicom_results waits FILES src/scans/dicom/result_*.cpp)
  # As files, since their targets ask for the development files of libxml2, which nothing here calls.
  target_link_libraries(mri_volumes PRIVATE $<TARGET_FILE:DCMTK::cmr> $<TARGET_FILE:DCMTK::dcmsr> DCMTK::dcmseg)
  set_property(SOURCE "${scans_unit}" APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_DCMTK)
  target_link_libraries(mri_volumes PRIVATE DCMTK::dcmdata DCMTK::dcmjpeg DCMTK::dcmjpls openjp2)
endif()
