set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/layers.txt")

# Makes a library of each folder in layers.txt that matches `pattern`: tools/model is tools_model.
# Sets `libraries` to their names. A subfolder with no line of its own belongs to its parent.
function(add_folder_libraries pattern)
  file(STRINGS "${PROJECT_SOURCE_DIR}/cmake/layers.txt" lines REGEX "^(${pattern}):")
  foreach(line IN LISTS lines)
    string(REGEX MATCHALL "[a-z_/]+" folders "${line}")
    list(GET folders 0 folder)
    string(REPLACE "/" "_" uses "${folders}")
    list(POP_FRONT uses library)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cc")
    add_library(${library} STATIC ${sources})
    target_link_libraries(${library} PUBLIC ${uses})
    list(APPEND made ${library})
  endforeach()
  set(libraries ${made} PARENT_SCOPE)
endfunction()
