# For find_package(thnn). It defines the target thnn::thnn.
if(NOT TARGET thnn::thnn)
  get_filename_component(_thnn_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(thnn::thnn SHARED IMPORTED)
  set_target_properties(thnn::thnn PROPERTIES
    IMPORTED_LOCATION "${_thnn_prefix}/lib/$SONAME"
    INTERFACE_INCLUDE_DIRECTORIES "${_thnn_prefix}/include")
  unset(_thnn_prefix)
endif()
