set(generated "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.cc" "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.h")
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc "-I${PROJECT_SOURCE_DIR}" "--cpp_out=${PROJECT_BINARY_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/trace.proto"
  DEPENDS trace.proto)
add_custom_target(trace_proto DEPENDS ${generated})

# The recorder links this and write/, so they use no protobuf library and no Abseil.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(trace_format STATIC ${sources})
add_dependencies(trace_format trace_proto)
target_include_directories(trace_format PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(trace_format SYSTEM PUBLIC
  "${PROJECT_BINARY_DIR}" ${Protobuf_INCLUDE_DIRS} "${PROTOZERO_INCLUDE_DIR}" "${UTFCPP_INCLUDE_DIR}")
target_link_libraries(trace_format PUBLIC tsl::robin_map "${ZSTD_LIBRARY}")

add_folder_libraries("trace_format/[a-z]+")
target_sources(trace_format_read PRIVATE ${generated})
target_link_libraries(trace_format_read PUBLIC protobuf::libprotobuf-lite abseil)
