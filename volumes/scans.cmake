# Reading and writing scans.
find_package(ZLIB REQUIRED)
set(scans annotation array_file byte_stream contours convert find formats memory_file nifti_read nifti_write npy
    nrrd_axes scalars select text_header units volume walk)
target_link_libraries(mri_volumes PRIVATE ZLIB::ZLIB)

if(MRI_WITH_ITK)
  find_package(ITK 5.4 REQUIRED COMPONENTS ITKIOMeta ITKIONRRD)
  set_property(SOURCE src/scans/formats.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_ITK)
  # A target of its own, since ITK's include folder would shadow other libraries' headers, such as openjpeg.h.
  add_library(mri_itk_formats OBJECT src/scans/itk_formats.cpp)
  target_include_directories(mri_itk_formats PRIVATE include)
  target_include_directories(mri_itk_formats SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
  target_link_libraries(mri_itk_formats PRIVATE mri_internal ${ITK_LIBRARIES})
  target_sources(mri_volumes PRIVATE $<TARGET_OBJECTS:mri_itk_formats>)
  target_link_libraries(mri_volumes PRIVATE $<LINK_ONLY:ITKIOMeta> $<LINK_ONLY:ITKIONRRD>)
endif()

if(MRI_WITH_DCMTK)
  find_package(DCMTK 3.7 CONFIG REQUIRED)
  find_package(OpenJPEG CONFIG REQUIRED)
  list(APPEND scans dicom/annotations dicom/attributes dicom/header dicom/jpeg2000 dicom/layout dicom/list
       dicom/mosaic dicom/pixels dicom/placing dicom/segmentation dicom/stacking dicom/toolkit dicom/values
       dicom/vendor_tags dicom/write)
  set_property(SOURCE src/scans/formats.cpp APPEND PROPERTY COMPILE_DEFINITIONS MRI_WITH_DCMTK)
  target_link_libraries(mri_volumes PRIVATE DCMTK::dcmdata DCMTK::dcmjpeg DCMTK::dcmjpls openjp2)
endif()

list(TRANSFORM scans REPLACE ".+" "src/scans/\\0.cpp")
target_sources(mri_volumes PRIVATE ${scans})
